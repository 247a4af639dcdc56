import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from statsmodels.tsa.statespace.mlemodel import MLEModel

from dbmine.forecasting import trend

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def forecast(con):
    def run(times, values, horizon, arguments=""):
        con.register("t", pa.table({"time": times[: len(values)], "y": np.asarray(values, float)}))
        rows = con.execute(f"SELECT forecast, lower, upper FROM forecast('t', 'time', 'y', {horizon} {arguments})")
        return np.array(rows.fetchall(), float).T

    return run


def days(count, step=1):
    return np.datetime64("2020-01-06") + step * np.arange(count)


def months(count):
    return (np.datetime64("2015-01") + np.arange(count)).astype("M8[D]")


def wave(count, period):
    return np.sin(2 * np.pi * np.arange(count) / period)


SERIES = {
    "months, added": (months(72), np.arange(72) * 2 - 60 + 20 * wave(72, 12), 12),
    "months, multiplied": (months(96), 100 * 1.01 ** np.arange(96) * (1 + 0.3 * wave(96, 12)), 12),
    "two years of months": (months(30), 100 + np.arange(30) + 30 * wave(30, 12), 6),
    "days": (days(140), 100 + 0.5 * np.arange(140) + 30 * (np.arange(140) % 7 > 4), 14),
    "days over years": (days(1000), 100 + 10 * wave(1000, 7) + 40 * wave(1000, 365.25), 120),
    "weeks over years": (days(200, 7), 100 + 0.2 * np.arange(200) + 30 * wave(200, 365.25 / 7), 30),
    "hours": (
        np.datetime64("2024-01-01T00", "us") + np.arange(1008) * np.timedelta64(1, "h"),
        50 + 20 * wave(1008, 24) - 15 * (np.arange(1008) // 24 % 7 > 4),
        168,
    ),
    "numbered months": (np.arange(84), 50 + np.arange(84) + 15 * wave(84, 12), 12),
    "numbered, an odd period": (np.arange(150), 50 - 20 * (np.arange(150) % 11 == 3), 22),
}


@pytest.mark.parametrize("lost", [0, 0.15])
@pytest.mark.parametrize("name", SERIES)
def test_trend_and_seasons_are_recovered_from_noise(forecast, name, lost):
    times, truth, horizon = SERIES[name]
    random = np.random.default_rng(0)
    past = truth[:-horizon] + random.normal(size=len(truth) - horizon)
    past[:-1][random.random(len(past) - 1) < lost] = np.nan
    found, lower, upper = forecast(times, past, horizon)
    assert np.abs(found - truth[-horizon:]).mean() < 2.5
    assert ((lower < found) & (found < upper)).all()
    assert (upper - lower).mean() < 30


@pytest.mark.parametrize("confidence", [0.8, 0.95])
@pytest.mark.parametrize("wander", [0, 1])
def test_intervals_hold_their_share(con, confidence, wander):
    random = np.random.default_rng(wander)
    values = random.normal(size=(150, 66)) + wander * random.normal(size=(150, 66)).cumsum(1) + 3 * wave(66, 12)
    con.register("t", pa.table({"g": np.arange(150).repeat(66), "time": np.tile(months(66), 150), "y": values.ravel()}))
    [(covered,)] = con.execute(f"""SELECT avg((y BETWEEN lower AND upper)::INT) FROM t JOIN
        forecast('(FROM t WHERE year(time) < 2020)', 'time', 'y', 6, confidence := {confidence}, group_by := ['g'])
        USING (g, time)""").fetchall()
    assert confidence - 0.03 < covered < confidence + 0.35 * (1 - confidence) + 0.02


def test_each_holiday_has_its_own_effect_and_a_new_one_the_usual(con, forecast):
    times, lifts = days(430), {"fair": 40, "feast": -20}
    dates = {"fair": [30, 95, 210, 333, 405], "feast": [60, 150, 271, 399, 412], "new": [420]}
    rows = [{"date": times[at].item(), "holiday": name} for name, each in dates.items() for at in each]
    con.register("h", pa.Table.from_pylist(rows * 2))
    truth = 100 + 10 * wave(430, 7)
    for name, lift in lifts.items():
        truth[dates[name]] += lift
    past = truth[:400] + np.random.default_rng(0).normal(size=400)
    found = forecast(times, past, 30, ", holidays := 'h'")[0]
    assert np.delete(found - truth[400:], 20) == approx(0, abs=3)
    assert 0 < found[20] - truth[420] < 20
    unnamed = forecast(times, past, 30, ", holidays := '(SELECT date FROM h WHERE holiday = ''fair'')'")[0]
    assert unnamed[5] == approx(truth[405], abs=5)


def test_a_holiday_that_moves_between_months(con, forecast):
    truth, at = 100 + 20 * wave(84, 12), 12 * np.arange(7) + [3, 2, 3, 3, 2, 3, 2]
    truth[at] += 25
    con.register("h", pa.table({"easter": months(84)[at] + 20}))
    past = truth[:72] + np.random.default_rng(0).normal(size=72)
    assert forecast(months(84), past, 12, ", 'h'")[0] == approx(truth[72:], abs=3)


def test_days_that_are_always_shut_stay_at_zero(con, forecast):
    truth = (100 + np.arange(84)) * (np.arange(84) % 7 < 6)
    truth[[10, 39, 73]] = 0
    con.register("h", pa.table({"day": days(84)[[10, 39, 73]]}))
    assert forecast(days(84), truth[:70], 14, ", 'h'")[0] == approx(truth[70:], rel=0.01)


def test_the_bounds_keep_the_sign_of_the_history(forecast):
    counts = np.random.default_rng(0).poisson(0.4, 200)
    found, lower, _ = forecast(days(200), counts, 14)
    assert found.mean() == approx(counts.mean(), abs=0.1)
    assert lower.min() == 0
    assert forecast(days(200), -counts, 14)[2].max() == 0


def test_seasons_can_be_named_or_switched_off(forecast):
    values = 10 + 5 * wave(60, 5)
    assert forecast(days(60), values, 5, ", seasons := [5]")[0] == approx(values[:5], abs=0.05)
    assert np.ptp(forecast(np.arange(60), values, 5, ", seasons := []")[0]) < 4


def test_one_value_has_no_bounds_and_a_constant_no_doubt(forecast):
    np.testing.assert_array_equal(forecast(days(1), [7], 2), [[7, 7], [np.nan] * 2, [np.nan] * 2])
    np.testing.assert_array_equal(forecast(days(30), [0] * 30, 2), np.zeros((3, 2)))


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
@pytest.mark.parametrize("count", [2, 3, 5, 9, 14, 15])
def test_short_series_of_any_size_give_ordered_bounds(con, forecast, count, size):
    values = np.random.default_rng(count).uniform(1, 2, count)
    con.register("h", pa.table({"day": days(20)[[1, 16]]}))
    found, lower, upper = forecast(days(count), size * values, 3, ", 'h'") / size
    assert ((lower < found) & (found < upper) & (upper < np.inf)).all()
    assert found == approx(forecast(days(count), values, 3, ", 'h'")[0])


def twin(values, model):
    """The same model in statsmodels' general Kalman filter."""
    level, slope, first_slope, damping, noise, memory = model
    general = MLEModel(values, k_states=3)
    general["design"], general["selection"] = [[1, 0, 1]], np.eye(3)
    general["transition"] = [[1, 1, 0], [0, damping, 0], [0, 0, memory]]
    general["state_cov"] = np.diag([level, slope, noise])
    general.ssm.initialize_known(np.zeros(3), np.diag([1e8, first_slope, noise / (1 - memory**2)]))
    return general.ssm.filter()


def test_the_filters_match_a_general_kalman_filter():
    random, stop = np.random.default_rng(0), np.zeros(1, np.uint8)
    values = random.normal(size=150).cumsum() + random.normal(size=150)
    values[[3, 4, 5, 70, 128]] = np.nan
    is_known, means, variances, log_weights = values == values, [], [], []
    for index, model in enumerate(trend.MODELS.T):
        fit = twin(np.append(values, [np.nan] * 4), model)
        predicted, sizes = fit.forecasts[0], fit.forecasts_error_cov[0, 0]
        errors = ((values - predicted[:150]) / np.sqrt(sizes[:150]))[is_known][1:]
        log_sizes = np.log(sizes[:150][is_known][1:]).sum()
        whitened, found_sizes = trend.whitened(index, np.nan_to_num(values)[:, None], is_known)
        np.testing.assert_allclose([*whitened[is_known, 0][1:], found_sizes], [*errors, log_sizes], atol=1e-4)
        scale = np.mean(errors**2)
        log_weights.append(trend.LOG_PRIORS[index] - trend.TRUST / 2 * (len(errors) * np.log(scale) + log_sizes))
        means.append(predicted[150:])
        variances.append(scale * sizes[150:])
    weights = np.exp(np.array(log_weights) - max(log_weights))
    mean = np.average(means, 0, weights)
    found = trend.extend_trend(values, 4, stop)
    assert found.mean == approx(mean, abs=1e-5)
    assert found.variance == approx(np.average(variances + (means - mean) ** 2, 0, weights), abs=1e-4)


def test_a_lone_spike_is_ignored_but_a_yearly_one_is_kept(forecast):
    truth = 100 + 10 * wave(214, 7)
    past = truth[:200] + np.random.default_rng(0).normal(size=200)
    past[[40, 198]] += 300
    found, lower, upper = forecast(days(200), past, 14)
    assert found == approx(truth[200:], abs=1.5)
    assert (upper - lower).max() < 6
    peaks = 100 + 80 * (np.arange(208) % 52 == 20) + np.random.default_rng(0).normal(size=208)
    found = forecast(days(208, 7), peaks, 52)[0]
    assert (found.argmax(), found.max() > 140) == (20, True)


def test_a_launch_is_not_compounded(forecast):
    assert 90 < forecast(months(3), [3, 20, 90], 12)[0, -1] < 1000
