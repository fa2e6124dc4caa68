import json
from pathlib import Path

import pytest

from harness.model import storage
from harness.model.results import FORMAT, Results

ROOT = Path(__file__).parents[2]


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs" / "results.schema.json").read_bytes())
    assert published == Results.model_json_schema(), "docs/results.md says how to write it anew"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_real_file_of_each_format_still_loads(version):
    results = storage.load(ROOT / "tests" / "fixtures" / f"compare-format-{version}.json")
    assert any(cell.versus for cell in results.cells)
