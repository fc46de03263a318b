"""The `famtui` command."""

import gc


def main() -> None:
    gc.disable()  # imports make no garbage; what runs for long turns the collector back on
    from famtui.cli.root import famtui

    famtui(prog_name="famtui")


def settle_in() -> None:
    """Called by a long-running command once its imports are done."""
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    main()
