"""The base class of the models in results.json.

In all of them, a name that ends in `_s` is in seconds, and the docstrings of the fields become the
descriptions in docs/results.schema.json.
"""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """The base of every stored model. It refuses NaN and infinity, which strict JSON lacks."""

    model_config = ConfigDict(
        allow_inf_nan=False, use_attribute_docstrings=True, validate_assignment=True
    )
