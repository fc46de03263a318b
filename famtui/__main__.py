"""The `famtui` command."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # imports make no garbage; what runs for long turns the collector back on
    if "FAMTUI_DOOR" in os.environ:
        from famstore.sandbox import inside

        if not inside.needs_no_fam(sys.argv[1:]):
            code = inside.pass_out(sys.argv[1:])
            os._exit(0 if sys.argv[1:2] == ["hook"] else code)
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] not in (["--help"], ["-h"]):
        # Before any option is parsed: a usage error would exit 2, and that rejects the user's prompt.
        try:
            from famtui.hook.entry import main as hook

            hook()
        finally:
            os._exit(0)
    from famtui.cli.root import famtui

    try:
        famtui(prog_name="famtui")
    finally:
        gc.freeze()  # or the interpreter would walk every object on its way out


def settle_in() -> None:
    """Called by a long-running command once its imports are done."""
    sys.setswitchinterval(0.001)  # a key, or a call, waits less behind a thread that is reading
    gc.freeze()
    gc.set_threshold(50_000)  # long lists of rows make no cycles, and collecting them stalls a key
    gc.enable()


if __name__ == "__main__":
    main()
