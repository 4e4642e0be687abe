"""The CDK app: `cdk deploy --all -c config=FILE [-c dotted.key=value ...]`."""

import json
import re
import sys

from .config.loader import load_config
from .errors import BadInputError, SlurmtideError
from .stacks.assembly import add_stacks, new_app

# The CDK's own context keys have an @, a colon or a hyphen in their first word.
_OVERRIDE = re.compile(r"[a-z_]+(\..+)?")


def main() -> None:
    app = new_app(lint=True)
    context = dict(app.node.get_all_context())
    path = context.pop("config", None)
    if not path:
        raise BadInputError("No cluster file was named. Add -c config=FILE.")
    overrides = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in context.items()
        if _OVERRIDE.fullmatch(key)
    ]
    add_stacks(app, load_config(path, overrides))
    app.synth()


if __name__ == "__main__":
    try:
        main()
    except SlurmtideError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
