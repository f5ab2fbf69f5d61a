"""The `maldiwatch` command. It imports only the command that was asked for, to start quickly."""

import argparse
import importlib
import sys

from maldiwatch import __version__
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.runtime.logs import DISK_FULL, describe
from maldiwatch.vocabulary.groups import look_alikes

COMMANDS = {
    "demo": "Run simulated instruments, end to end.",
    "simulate": "Write labelled runs to practise on.",
    "inspect": "Say what is in spectrum files.",
    "features": "Write a matrix of features.",
    "presets": "List the training recipes, or print one to edit.",
    "train": "Train and evaluate a model.",
    "evaluate": "Test a model on new labelled data.",
    "score": "Score spectrum files or table rows.",
    "similar": "Rank isolates by their similarity to one.",
    "watch": "Run everything on one PC, watching a folder.",
    "agent": "Publish an instrument's files to the broker.",
    "worker": "Score spectra from the broker.",
    "hub": "Record results, talk to the LIS and serve the page.",
    "trainer": "Retrain models as labels arrive.",
    "results": "Search, export, trace and re-score results.",
    "reports": "Assign, release, retract and resend LIS reports.",
    "clones": "Watch for a clone, and confirm or reject its matches.",
    "clusters": "List and export the clusters that the hub has found.",
    "labels": "Import laboratory results.",
    "models": "Register, compare, promote and roll back models.",
    "packet": "Write a validation packet for an inspector.",
    "summary": "Write a site's monthly summary.",
    "references": "Build and show instrument references.",
    "instruments": "Add and revoke instruments.",
    "queues": "Show queues and replay dead letters.",
    "page": "Print the link that opens the page.",
    "users": "Give people roles on the page.",
    "database": "Upgrade, back up, restore and prune the database.",
    "doctor": "Check an installation and say what to fix.",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="maldiwatch",
        usage="maldiwatch COMMAND [--help] ...",
        description="Resistance and outbreak predictions from MALDI-TOF spectra.\n\ncommands:\n"
        + "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"maldiwatch {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    name = parser.parse_args(sys.argv[1:2] or ["--help"]).command
    command = importlib.import_module(f"maldiwatch_cli.commands.{name}")
    try:
        # A service must not find out at its first spectrum that the laboratory's table is wrong.
        look_alikes()
        command.app(sys.argv[2:], prog_name=f"maldiwatch {name}")
    except (Refusal, UsageError) as error:
        print(f"maldiwatch {name}: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, Refusal) else 2)
    except Exception as error:
        if DISK_FULL not in describe(error):
            raise
        sys.exit(f"maldiwatch {name}: the database's disk is full: free some space, and try again")
