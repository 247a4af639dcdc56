"""The terms that a regression's params ask for."""

from collections import Counter
from itertools import combinations, product

from dbmine.features.encoding import Feature
from dbmine.models.terms.basis import MAX_FACTORS, Basis, Factor, Term, main_effects
from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal

_MAX_TERMS = 20_000
_MAX_COLUMNS = 2_000_000


def basis_for(features: tuple[Feature, ...], degree: int, interactions: bool | list[str]) -> Basis:
    """Every product comes after all that can be made from fewer of its factors, so its origin does not matter."""
    singles = [term[0] for term in main_effects(features)]
    products: list[Term] = [(factor,) * degree for factor in singles if factor.is_dense]
    if interactions is True:
        if len(singles) ** 2 > 2 * _MAX_TERMS:
            raise InputError(f"{len(singles):,} features have too many pairs. List the wanted ones in interactions")
        products += combinations(singles, 2)
    elif interactions:
        products += [_named(text, features, singles) for text in interactions]
    terms = [*main_effects(features), *(part for term in products for part in _parts(term))]
    basis = Basis(features, sorted(terms, key=len))
    if basis.width > _MAX_COLUMNS:
        raise InputError(
            f"the terms have {basis.width:,} columns, and the limit is {_MAX_COLUMNS:,}. "
            "Leave categories with many levels out of interactions"
        )
    return basis


def _parts(term: Term) -> list[Term]:
    powers = Counter(sorted(term, key=lambda factor: factor.feature))
    return [
        tuple(factor for factor, power in zip(powers, own, strict=True) for _ in range(power))
        for own in product(*(range(power + 1) for power in powers.values()))
    ]


def _named(text: str, features: tuple[Feature, ...], singles: list[Factor]) -> Term:
    known = {feature.name.lower(): factor for feature, factor in zip(features, singles, strict=True)}
    names = [name.strip() for name in text.split("*")]
    if unknown := [name for name in names if name.lower() not in known]:
        raise InputError(
            f"params.interactions has {literal(unknown[0])}, which is no feature. Write products such as 'age * city', "
            "and name a column in features if it is constant"
        )
    term = tuple(known[name.lower()] for name in names)
    if len(term) > MAX_FACTORS or any(term.count(factor) > 1 for factor in term if not factor.is_dense):
        raise InputError(f"params.interactions has {literal(text)}: use up to {MAX_FACTORS} factors, a category once")
    return term
