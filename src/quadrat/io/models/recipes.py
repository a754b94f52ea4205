"""Recipes: TOML files of settings, checked against a task's strict schema."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from quadrat.errors import QuadratError, suggest
from quadrat.io.files import PathLike

FOLDER = Path(__file__).parents[2] / "recipes"

Precision = Literal["int8", "bf16", "float32"]  # coarsest first
Share = Annotated[float, Field(ge=0, lt=1)]
TileSize = Annotated[int, Field(ge=14, le=2048)]
FoldCount = Annotated[int, Field(ge=2)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Strict(BaseModel):
    """Base of all that is read from a recipe or a model folder: no unknown keys, no coercion."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True, allow_inf_nan=False)


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


def read_settings(recipe: PathLike) -> dict[str, Any]:
    """The keys of a built-in recipe or a file, on top of the built-in recipe that it names as `base`."""
    known = built_in_recipes()
    path = known.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise QuadratError(f"'{recipe}' is neither a recipe nor a file. {suggest(str(recipe), known)}")
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise QuadratError(f"{recipe} is not valid TOML: {error}") from None
    if (base := settings.pop("base", None)) is None:
        return settings
    if str(base) not in known:
        raise QuadratError(f"{recipe}: base '{base}' is not a built-in recipe. {suggest(str(base), known)}")
    return read_settings(base) | settings


def resolve[R: Strict](
    recipe: PathLike, overrides: Mapping[str, Any], task: str, schemas: Mapping[str, type[R]]
) -> R:
    """Check a recipe, with overrides, against the schema of its `method`."""
    settings = read_settings(recipe)
    if settings.get("task", task) != task:
        raise QuadratError(f"{recipe} is a recipe for {settings['task']}, not for {task}.")
    if (schema := schemas.get(str(settings.get("method")))) is None:
        raise QuadratError(
            f'{recipe} needs a line such as base = "{next(iter(schemas))}", or every setting '
            f"with a method ({', '.join(schemas)})."
        )
    return _checked(schema, settings, overrides, recipe)


def changed[R: Strict](recipe: R, overrides: Mapping[str, Any], allowed: Collection[str]) -> R:
    """A trained model's recipe with other values for settings that its weights do not depend on."""
    for key in overrides:
        if key not in allowed:
            hint = suggest(key, allowed) if allowed else "This model has none."
            raise QuadratError(f"'{key}' is not a setting that can change after training. {hint}")
    return _checked(type(recipe), recipe.model_dump(), overrides, "of the model")


def _checked[R: Strict](
    schema: type[R], settings: dict[str, Any], overrides: Mapping[str, Any], recipe: PathLike
) -> R:
    settings |= {key: _typed(value, key, schema) for key, value in overrides.items()}
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        lines = [f"recipe {recipe}: {_explain(problem, schema)}" for problem in error.errors()]
        raise QuadratError("\n".join(lines)) from None


def _typed(value: Any, key: str, schema: type[Strict]) -> Any:
    """Read `--set` text as its setting's type, so that lists and words need no shell quoting."""
    annotation = schema.model_fields[key].annotation if key in schema.model_fields else str
    if isinstance(value, Path) or (annotation is str and isinstance(value, str)):
        return str(value).strip("\"'")
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, str):
        return _plain(value)
    if get_origin(annotation) is list and "{" not in value:
        return [_literal(item.strip()) for item in value.strip("[] ").split(",") if item.strip()]
    return _literal(value)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _literal(text: str) -> Any:
    spelling = text.lower() if text.lower() in ("true", "false") else text
    try:
        return tomllib.loads(f"value = {spelling}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _explain(problem: Mapping[str, Any], schema: type[Strict]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{key}'. {suggest(key, schema.model_fields)}"
    if problem["type"] == "missing":
        return f"the setting '{key}' is missing"
    return f"{key} = {problem['input']!r}: {message}"
