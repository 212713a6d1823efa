"""Reading code without a parser, so that no version of a language is too new and no toolchain is needed."""

import re
from functools import cached_property

_DOUBLE = r'"(?:[^"\\\n]|\\[\s\S])*+"?'
_SINGLE = r"'(?:[^'\\\n]|\\[\s\S])*+'?"
_TRIPLE = r'"""(?:[^\\]|\\[\s\S])*?(?:"""|\\?\Z)'
_SLASHES = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_REGEX = r"/(?:(?<=[(,=:]/)|(?<=[(,=:] /)|(?<=  /)|(?<=\t/))(?![>\s])(?:[^/\\\n]|\\.){1,300}+/"
_NOT_CODE = {
    "py": "|".join([r"#[^\n]*", _TRIPLE, _TRIPLE.replace('"', "'"), _DOUBLE, _SINGLE]),
    "js": "|".join([_SLASHES, _DOUBLE, _SINGLE, r"`(?:[^`\\]|\\[\s\S])*+`?", _REGEX]),
    "go": "|".join([_SLASHES, _DOUBLE, _SINGLE, r"`[^`]*`?"]),
    "rs": "|".join([_SLASHES, r'r(#*)"[\s\S]*?(?:"\1|\Z)', r'"(?:[^"\\]|\\[\s\S])*+"?', r"'(?:\\.[^'\n]{0,8}|.)'"]),
    "java": "|".join([_SLASHES, _TRIPLE, _DOUBLE, _SINGLE]),
}
_LANGUAGES = {name: name for name in _NOT_CODE} | {"kt": "java"}
_LANGUAGES |= dict.fromkeys(["jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"], "js")
_BRACKET = re.compile(r"[][(){}]")
_BREAK = re.compile(r"[][(){}\n;,]")
_IN_WORD = re.compile(r"\w\w")
_INDENT = re.compile(r"[ \t]*")

Span = tuple[int, int]


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(path.rpartition(".")[2]) if "." in path else None


class Source:
    """`code` is `text` with comments blanked and strings filled in, so that a position means the same in both."""

    def __init__(self, text: str, language: str) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n") + "\n"
        self.language = language
        self.code = re.sub(_NOT_CODE[language], _masked, self.text)

    @cached_property
    def _closers(self) -> dict[int, int]:
        closers, opened = {}, []
        for bracket in _BRACKET.finditer(self.code):
            if bracket[0] in "([{":
                opened.append(bracket.start())
            elif opened:
                closers[opened.pop()] = bracket.end()
        return closers

    def find(self, *patterns: str) -> list[re.Match[str]]:
        """Matches that do not start inside a word. Patterns that begin with plain text are searched far faster."""
        found = [match for pattern in patterns for match in re.finditer(pattern, self.code)]
        whole = [match for match in found if not match.start() or not _IN_WORD.match(self.code, match.start() - 1)]
        return sorted(whole, key=re.Match.start)

    def after(self, opener: int) -> int:
        """Just past the bracket that closes this one."""
        return self._closers.get(opener, opener + 1)

    def next_of(self, marks: str, position: int) -> int:
        """The next of these marks outside any brackets, or else the end of the brackets that we are in."""
        while found := _BREAK.search(self.code, position):
            if found[0] in marks or found[0] in ")]}":
                return found.start()
            position = self.after(found.start()) if found[0] in "([{" else found.end()
        return len(self.code)

    def items(self, opener: int) -> list[Span]:
        """What is between the commas in these brackets."""
        items, start, end = [], opener + 1, self.after(opener) - 1
        while start < end:
            stop = self.next_of(",", start)
            if self.code[start:stop].strip():
                items.append((start, stop))
            start = stop + 1
        return items

    def line_start(self, position: int) -> int:
        return self.code.rfind("\n", 0, position) + 1

    def block_end(self, header: int) -> int:
        """Of the function, class or statement that starts here."""
        if self.language != "py":
            brace = self.next_of("{" if self.language == "go" else "{;", header)
            return self.after(brace) if self.code.startswith("{", brace) else brace
        indent = _INDENT.match(self.code, self.line_start(header))
        dedent = re.compile(rf"\n[ \t]{{0,{len(indent[0]) if indent else 0}}}[^\s)\]}}]")
        found = dedent.search(self.code, self.next_of("\n", header))
        return found.start() if found else len(self.code)


def _masked(found: re.Match[str]) -> str:
    text = found[0]
    if text.startswith(("#", "//", "/*")) or len(text) < 2:
        return " " * len(text)
    return f'"{"~" * (len(text) - 2)}"'
