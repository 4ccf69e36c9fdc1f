"""Writes a query another way that means the same: letter case, quotes, comments, spacing, and `as` left out."""

import re

_TOKEN = re.compile(r"'[^']*'|@\w+|\d[\w.]*|\w+|<=>|->|[<>]=|<>|\|\||\S")
_NAME = re.compile(r"[tvw]\d+|id|x|y|z|ok|s|tags|k")
_GAPS = [
    *("\n", "\t", "  ", " -- the customer's code\n", ' -- "open (\n', " /* it's */ ", " /* ) , -- */ "),
    " /* one /* inside `another */ */ ",
]


def respelled(sql, rng):
    upper, quoted, commented = (rng.choice([0, 0.1, 0.5]) for _ in range(3))
    tokens, words = _TOKEN.findall(sql), []
    for at, token in enumerate(tokens):
        if token == "as" and re.fullmatch(r"t\d+", tokens[at + 1]) and rng.random() < 0.5:
            continue
        is_name = _NAME.fullmatch(token)
        word = token.upper() if token[0].isalpha() and rng.random() < upper else token
        word = f"`{word}`" if is_name and rng.random() < quoted else word
        is_close = token in ",.)" or tokens[at - 1] in "(."
        gap = rng.choice(_GAPS) if rng.random() < commented / 3 else "" if is_close else " "
        words.append(gap + word)
    return "".join(words)
