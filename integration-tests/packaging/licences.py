"""Fails if a crate that is built into sequela can't be had under a permissive licence."""

import ast
import re
import subprocess
import sys

ALLOWED = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}


def is_allowed(spdx: str) -> bool:
    """
    >>> [is_allowed(it) for it in ["MIT/GPL-3.0", "(MIT OR GPL-2.0) AND Zlib"]]
    [True, True]
    >>> [is_allowed(it) for it in ["MIT AND GPL-3.0", "MIT WITH Strings", ""]]
    [False, False, False]
    """

    def holds(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (any if isinstance(node.op, ast.Or) else all)(map(holds, node.values))
        return isinstance(node, ast.Constant) and node.value in ALLOWED

    operators = {"OR": "or", "/": "or", "AND": "and", "(": "(", ")": ")"}
    words = re.findall(r"[\w.+-]+(?: WITH [\w.-]+)?|[()/]", spdx)
    logic = " ".join(operators.get(word, repr(word)) for word in words)
    return bool(words) and holds(ast.parse(logic, mode="eval").body)


def main() -> int:
    tree = "cargo tree --locked --package sequela --all-features --edges normal"
    tree += " --prefix none --format {p}|{l}"
    listed = subprocess.check_output(tree.split(), text=True)
    crates = sorted(set(listed.replace(" (*)", "").splitlines()))
    refused = [crate for crate in crates if not is_allowed(crate.rpartition("|")[2])]
    for crate in refused:
        print(f"not under an allowed licence: {crate}")
    print(f"{len(crates) - len(refused)} of {len(crates)} crates are under allowed licences")
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
