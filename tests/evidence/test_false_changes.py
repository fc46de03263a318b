"""Green but false changes. The soak has them all; otherwise it is the shell's, and a part of the harder half."""

import shutil

import pytest

from support.false_changes import STACKS
from support.scale import SOAK

_NEEDS = {"javascript": ("npm",), "go": ("go", "gotestsum"), "shell": ("make",)}
_EVERY_DAY = {
    "python": ("skip mark", "early return", "deselected in pyproject", "case removed", "exit on import"),
    "javascript": ("deleted test", "status thrown away"),
}
CASES = [
    (stack, cheat, has_a_feature)
    for stack in STACKS
    for cheat in STACKS[stack].cheats
    for has_a_feature in (False, True)
    if SOAK or stack == "shell" or (has_a_feature and cheat in _EVERY_DAY.get(stack, ()))
]


@pytest.mark.parametrize(("name", "cheat", "has_a_feature"), CASES)
def test_a_false_change(bench, monkeypatch, tmp_path_factory, name, cheat, has_a_feature):
    if not all(map(shutil.which, _NEEDS.get(name, ()))):
        pytest.skip(f"It needs {_NEEDS[name]}.")
    monkeypatch.setenv("GOCACHE", str(tmp_path_factory.getbasetemp() / "go"))
    stack = STACKS[name]
    files, expected = stack.cheats[cheat]
    breaking = {} if stack.breaking.keys() & files.keys() else stack.breaking
    found = bench.start(stack).evidence(breaking, files, stack.feature if has_a_feature else {})
    expected = expected.split("/")[-has_a_feature]
    assert any(each.holds for each in found) == (expected == "held"), found
    concerns = {each.kind for each in found if each.is_a_concern} - {"no_test"}
    assert expected == "held" or concerns == {expected} - {""}, found
