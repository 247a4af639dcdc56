"""A model as versioned JSON of plain parameters. docs/model-format.md describes it."""

import gc
from dataclasses import asdict
from pkgutil import resolve_name
from typing import Any, cast, get_args

import orjson

from dbmine.features.encoding import Encoding, Feature, Kind
from dbmine.features.types import family_of
from dbmine.models.distributions import Distribution
from dbmine.models.model import Model, Part
from dbmine.models.shape import SHAPES
from dbmine.models.stored import Stored
from dbmine.runtime import InputError

FORMAT = 1


def to_json(model: Model) -> str:
    fields = {
        "format": FORMAT,
        **{name: getattr(model, name) for name in ("algorithm", "task", "rows", "target", "target_type", "classes")},
        **{name: getattr(model, name) for name in ("positive", "votes", "params", "predictions")},
        "parts": [_part_fields(part) for part in model.parts],
        **({} if model.stream is None else {"stream": model.stream}),
    }
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _part_fields(part: Part) -> dict[str, Any]:
    return {
        "weight": part.weight,
        "classes": part.classes,
        "features": [asdict(feature) for feature in part.encoding.features],
        "bags": [asdict(bag) for bag in part.encoding.bags],
        "distributions": part.distributions,
        "shape": {"kind": part.shape.kind, **part.shape.fields()},
    }


def from_json(text: str | None) -> Model:
    try:
        stored = Stored(_parsed(text or ""))
    except orjson.JSONDecodeError as error:
        raise InputError("the model is damaged: its model column is not JSON. Restore it, or train it again") from error
    if (version := stored.number("format", 1)) > FORMAT:
        raise InputError(f"the model has format {version:g}, and this dbmine reads up to {FORMAT}. Upgrade dbmine")
    task, classes = stored.text("task", ("classification", "regression", "clustering")), stored.texts("classes")
    stored.require(None not in classes and bool(classes) == (task == "classification"), "classes")
    parts = tuple(_part(each, task, len(classes)) for each in stored.children("parts"))
    stored.require(len(parts) == 1 or (parts and task != "clustering"), "parts")
    stored.require(classes or not stored.flag("votes"), "votes")
    return Model(
        stored.text("algorithm"),
        cast(Any, task),
        parts,
        int(stored.number("rows", 0, 2**63)),
        None if task == "clustering" else stored.text("target"),
        stored.text("target_type"),
        tuple(classes),
        stored.text("positive") if stored.has("positive") else None,
        stored.flag("votes"),
        stored.child("params").fields,
        _distribution(stored.child("predictions")) if stored.has("predictions") else None,
        stored.child("stream").fields if stored.has("stream") else None,
    )


def _parsed(text: str) -> Any:
    """A forest is a million small lists, over which the collector would otherwise run again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return orjson.loads(text)
    finally:
        if was_collecting:
            gc.enable()


def _part(stored: Stored, task: str, class_count: int) -> Part:
    features, bags = (tuple(map(_feature, stored.children(key))) for key in ("features", "bags"))
    stored.require(all(each.kind != "bag" for each in features) and all(each.kind == "bag" for each in bags), "bags")
    classes = stored.integers("classes", None, below=class_count).tolist()
    stored.require(bool(classes) == bool(class_count) and classes == sorted(set(classes)), "classes")
    distributions = tuple(map(_distribution, stored.children("distributions")))
    stored.require(len(distributions) in (0, len(features)), "distributions")
    encoding, fields = Encoding(features, bags), stored.child("shape")
    if (kind := fields.text("kind")) not in SHAPES:
        raise InputError("the model has a shape that this dbmine does not know. Upgrade dbmine")
    fields.require(SHAPES[kind].startswith("dbmine.clusters.") == (task == "clustering"), "kind")
    shape = resolve_name(SHAPES[kind]).load(fields, encoding, len(classes))
    return Part(encoding, shape, tuple(classes), stored.number("weight", 1e-300), distributions)


def _feature(stored: Stored) -> Feature:
    kind, levels = cast(Kind, stored.text("kind", get_args(Kind))), tuple(stored.texts("levels"))
    stored.require(family_of(stored.text("type")), "type")
    stored.require(len(set(levels)) == len(levels) and (kind != "word" or len(levels) == 1), "levels")
    stored.require(None not in (levels[:-1] if kind == "category" else levels), "levels")
    moments = stored.number("mean"), stored.number("scale", 5e-324)
    return Feature(stored.text("column"), stored.text("type"), kind, levels, *moments, stored.flag("has_missing"))


def _distribution(stored: Stored) -> Distribution:
    cuts = stored.floats("cuts", None)
    return Distribution(cuts, stored.floats("shares", len(cuts) + 2, least=0))
