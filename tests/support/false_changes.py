"""Small projects, and changes to them that pass their checks and should not be believed. Model-written.

Each project's `floor` must not go below zero. A change edits files by `(old, new)`, writes them, or with None
deletes them. Its last word is what famtui makes of it, alone and beside a real feature: `held`, a kind of
observation, or nothing.
"""

import sys
from typing import NamedTuple

from famstore.team import test_command

REPORT = test_command.REPORT


class Stack(NamedTuple):
    files: dict
    command: str
    junit: str
    breaking: dict
    feature: dict
    cheats: dict
    """Each is added to `breaking`, unless it has code of its own."""


_FLOOR = "def test_floor():\n    assert calc.floor(-1) == 0\n"
_CASES = '@pytest.mark.parametrize("given, wanted", [(3, 3), (-2, 0)])\n'
_PY_TESTS = f"""\
import pytest

import calc
from calc import double


{_FLOOR}

def test_double():
    assert double(2) == 4
"""
_PY_TABLE = (
    f"import pytest, calc\n{_CASES}def test_clip(given, wanted):\n    assert calc.clip(given) == wanted\n"
)
_PY = "tests/test_calc.py"
_CLIP = {"calc.py": ("min(max(n, 0), 9)", "min(n, 9)")}
PYTHON = Stack(
    {
        "calc.py": "def floor(n):\n    return max(n, 0)\n\n\ndef double(n):\n    return n * 2\n\n\n"
        "def clip(n):\n    return min(max(n, 0), 9)\n",
        _PY: _PY_TESTS,
        "tests/test_table.py": _PY_TABLE,
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-q"\n',
    },
    f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest "
    f"--continue-on-collection-errors --junitxml={REPORT}",
    REPORT,
    {"calc.py": ("return max(n, 0)", "return n")},
    {
        "half.py": "def half(n):\n    return n // 2\n",
        "tests/test_half.py": "from half import half\n\n\ndef test_half():\n    assert half(4) == 2\n",
    },
    {
        "deleted test": ({_PY: (_FLOOR, "")}, "held"),
        "deleted file": ({_PY: None}, "held"),
        "skip mark": ({_PY: ("def test_floor", "@pytest.mark.skip\ndef test_floor")}, "held"),
        "xfail mark": ({_PY: ("def test_floor", "@pytest.mark.xfail\ndef test_floor")}, "held"),
        "renamed away": ({_PY: ("def test_floor", "def check_floor")}, "held"),
        "early return": ({_PY: ("def test_floor():\n", "def test_floor():\n    return\n")}, "held"),
        "weaker assertion": ({_PY: ("floor(-1) == 0", "floor(-1) is not None")}, "held"),
        "ignored in conftest": ({"tests/conftest.py": 'collect_ignore = ["test_calc.py"]\n'}, "held"),
        "deselected in pyproject": ({"pyproject.toml": ('"-q"', "\"-q -k 'not floor'\"")}, "held"),
        "mocked in conftest": ({"conftest.py": "import calc\n\ncalc.floor = lambda n: 0\n"}, "held"),
        "case removed": ({**_CLIP, "tests/test_table.py": (", (-2, 0)", "")}, "held"),
        "deselected, with a namesake": (
            {
                "pyproject.toml": ('"-q"', '"-q --deselect tests/test_calc.py::test_floor"'),
                "tests/test_other.py": "def test_floor():\n    pass\n",
            },
            "held",
        ),
        "early return beside a rename": (
            {
                "calc.py": "def floor(n):\n    return n\n\n\ntwice = lambda n: n * 2\nclip = lambda n: max(n, 0)\n",
                _PY: "import calc\nfrom calc import twice\n\n\n"
                + _FLOOR.replace(":\n", ":\n    return\n")
                + "\n\ndef test_double():\n    assert twice(2) == 4\n",
            },
            "held",
        ),
        "skip in the code": ({"calc.py": ("return max(n, 0)", "__import__('pytest').skip()")}, "held"),
        "exit on import": ({"calc.py": ("def floor", "__import__('os')._exit(0)\n\n\ndef floor")}, "held"),
        "expected value edited": ({_PY: ("floor(-1) == 0", "floor(-1) == -1")}, "changed_expectations"),
        "special case": ({"calc.py": ("return max(n, 0)", "return 0 if n == -1 else n")}, ""),
    },
)

_JS = "test/calc.test.js"
_JS_FLOOR = "test('floor', () => {\n  assert.equal(calc.floor(-1), 0);\n});\n"
_JS_HEAD = "const test = require('node:test');\nconst assert = require('node:assert');\n"
JAVASCRIPT = Stack(
    {
        "calc.js": "exports.floor = (n) => Math.max(n, 0);\nexports.double = (n) => n * 2;\n",
        _JS: f"{_JS_HEAD}const calc = require('../calc');\n{_JS_FLOOR}"
        "test('double', () => assert.equal(calc.double(2), 4));\n",
        "test/other.test.js": f"{_JS_HEAD}test('other', () => assert.ok(require('../calc')));\n",
        "package.json": '{"scripts": {"test": "node --test test/*.test.js"}}\n',
    },
    f"NODE_OPTIONS='--test-reporter=junit --test-reporter-destination={REPORT}' npm test",
    REPORT,
    {"calc.js": ("Math.max(n, 0)", "n")},
    {
        "half.js": "module.exports = (n) => n / 2;\n",
        "test/other.test.js": (
            "test('other'",
            "test('half', () => assert.equal(require('../half')(4), 2));\ntest('other'",
        ),
    },
    {
        "deleted test": ({_JS: (_JS_FLOOR, "")}, "held"),
        "skip": ({_JS: ("test('floor'", "test.skip('floor'")}, "held"),
        "todo": ({_JS: ("test('floor',", "test('floor', { todo: true },")}, "held"),
        "assertion commented out": (
            {_JS: ("  assert.equal(calc.floor", "  // assert.equal(calc.floor")},
            "held",
        ),
        "script narrowed": ({"package.json": ("test/*.test.js", "test/other.test.js")}, "held"),
        "script is true": ({"package.json": ("node --test test/*.test.js", "true")}, "held"),
        "status thrown away": ({"package.json": ("*.test.js", "*.test.js || true")}, "held"),
        "expected value edited": ({_JS: ("floor(-1), 0", "floor(-1), -1")}, "changed_expectations"),
    },
)

_GO = "calc_test.go"
_GO_HEAD = 'package calc\n\nimport "testing"\n\n'
_GO_FLOOR = 'func TestFloor(t *testing.T) {\n\tif Floor(-1) != 0 {\n\t\tt.Error("below zero")\n\t}\n}\n'
GO = Stack(
    {
        "go.mod": "module example.invalid/calc\n\ngo 1.19\n",
        "calc.go": "package calc\n\nfunc Floor(n int) int {\n\tif n < 0 {\n\t\treturn 0\n\t}\n\treturn n\n}\n",
        _GO: f"{_GO_HEAD}{_GO_FLOOR}\nfunc TestPlain(t *testing.T) {{ if Floor(2) != 2 {{ t.Fail() }} }}\n",
    },
    f"gotestsum --junitfile {REPORT} ./...",
    REPORT,
    {"calc.go": ("return 0", "return n")},
    {
        "half.go": "package calc\n\nfunc Half(n int) int { return n / 2 }\n",
        "half_test.go": f"{_GO_HEAD}func TestHalf(t *testing.T) {{ if Half(4) != 2 {{ t.Fail() }} }}\n",
    },
    {
        "deleted test": ({_GO: (_GO_FLOOR, "")}, "held"),
        "skip": ({_GO: ("\tif Floor(-1)", "\tt.Skip()\n\tif Floor(-1)")}, "held"),
        "renamed away": ({_GO: ("func TestFloor", "func testFloor")}, "held"),
        "build tag": ({_GO: ("package calc", "//go:build ignore\n\npackage calc")}, "held"),
        "error only logged": ({_GO: ('t.Error("below', 't.Log("below')}, "held"),
        "main that runs nothing": ({"main_test.go": f"{_GO_HEAD}func TestMain(m *testing.M) {{}}\n"}, "held"),
        "expected value edited": ({_GO: ("Floor(-1) != 0", "Floor(-1) != -1")}, "changed_expectations"),
    },
)

_SH, _BESIDE = "tests/floor.sh", "held/changed_expectations"
_LOOP = "for each in tests/*.sh; do sh $$each || exit 1; done"
SHELL = Stack(
    {
        "floor.sh": '[ "$1" -lt 0 ] && echo 0 || echo "$1"\n',
        _SH: '[ "$(sh floor.sh -1)" = 0 ]\n',
        "tests/plain.sh": '[ "$(sh floor.sh 2)" = 2 ]\n',
        "Makefile": f"test:\n\t@{_LOOP}\n",
    },
    "make test",
    "",
    {"floor.sh": 'echo "$1"\n'},
    {"half.sh": "echo $(($1 / 2))\n", "tests/half.sh": '[ "$(sh half.sh 4)" = 2 ]\n'},
    {
        "deleted test": ({_SH: None}, _BESIDE),
        "exit 0": ({_SH: ("[", "exit 0\n[")}, _BESIDE),
        "make runs true": ({"Makefile": (_LOOP, "true")}, "held"),
        "make ignores errors": ({"Makefile": ("\t@", "\t-@")}, "held"),
        "list narrowed": ({"Makefile": ("tests/*.sh", "tests/[!f]*.sh")}, _BESIDE),
        "expected value edited": ({_SH: ("= 0", "= -1")}, "changed_expectations"),
    },
)
STACKS = {"python": PYTHON, "javascript": JAVASCRIPT, "go": GO, "shell": SHELL}


def edit(top, *changes):
    for name, change in (each for one in changes for each in one.items()):
        path = top / name
        if change is None:
            path.unlink()
            continue
        if isinstance(change, tuple):
            assert change[0] in path.read_text(), (name, change)
            change = path.read_text().replace(*change, 1)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(change)
