"""Changes one mapping in a YAML file that a person wrote. It keeps its comments, and the rest keeps every byte."""

import io
import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

Keys = Sequence[str | int]


def edited(text: str, at: Keys, change: Callable[[CommentedMap], None]) -> str:
    """A file's text, with `change` made to the mapping that the keys `at` lead to.

    An entry with anchors is rewritten with its whole file. Raises ValueError if the change would reach other entries.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    node: Any = reduce(_child, at, yaml.compose(text, yaml.SafeLoader))
    start, column = node.start_mark.index, node.start_mark.column
    # A block ends at the next token, past the comments that belong to the entry after it.
    own = re.sub(rf"(\n( {{0,{column}}}#.*| *))*\Z", "", text[start : node.end_mark.index])
    margin = "" if node.flow_style else " " * column
    alone = re.sub(rf"\n {{0,{len(margin)}}}", "\n", own) + "\n"
    if any(isinstance(token, yaml.AnchorToken | yaml.AliasToken) for token in yaml.scan(alone)):
        result = _rewritten(text, at, change, text)
    else:
        new = re.sub(r"\n(?=.)", f"\n{margin}", _rewritten(alone, (), change, text).rstrip("\n"))
        result = text[:start] + new + text[start + len(own) :]
    if _without(result, at) != _without(text, at):
        raise ValueError("shares settings with another through a YAML anchor. Write them out there, and try again.")
    return result.replace("\n", newline)


def rewritten(text: str, change: Callable[[CommentedMap], None]) -> str:
    """A file's text, with `change` made to the whole document."""
    plain = text.replace("\r\n", "\n")
    return _rewritten(plain, (), change, plain).replace("\n", "\r\n" if "\r\n" in text else "\n")


def _child(node: Any, key: str | int) -> Any:
    return node.value[key] if isinstance(key, int) else next(value for name, value in node.value if name.value == key)


def _rewritten(text: str, at: Keys, change: Callable[[CommentedMap], None], model: str) -> str:
    """Load, change and write YAML. Lists are indented as the first one in the text `model` is."""
    first_list = re.search(r"(?m)^( *)\w+: *(?:#.*)?\n(?: *(?:#.*)?\n)*( *)- ", model)
    offset = len(first_list[2]) - len(first_list[1]) if first_list else 2
    writer, result = YAML(), io.StringIO()
    writer.preserve_quotes, writer.width, writer.explicit_start = True, 1 << 20, text.startswith("---")
    writer.indent(mapping=max(offset, 2), sequence=offset + 2, offset=offset)
    document = writer.load(text)
    change(reduce(getitem, at, document))
    writer.dump(document, result)
    return result.getvalue()


def _without(text: str, at: Keys) -> Any:
    document = yaml.safe_load(text)
    reduce(getitem, at[:-1], document)[at[-1]] = None
    return document
