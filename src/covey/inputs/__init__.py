"""The kinds of input. Each is a `Preprocessor`, under the name by which model files know it."""

from typing import Any

from covey._fork import import_in_turn

# The first that accepts the data reads it.
INPUTS = {
    "logs": "covey.inputs.logs:Logs",
    "texts": "covey.inputs.texts:Texts",
    "places": "covey.inputs.places:Places",
    "vectors": "covey.inputs.vectors:Vectors",
    "columns": "covey.inputs.columns:Columns",
    "subjects": "covey.inputs.subjects:Subjects",
    "pixels": "covey.inputs.image_sets:Pixels",
    "image_features": "covey.inputs.image_sets:ImageFeatures",
}


def input_named(name: str) -> Any:
    """The `Preprocessor` class of that name, which is loaded only now."""
    module, kind = INPUTS[name].split(":")
    return getattr(import_in_turn(module), kind)
