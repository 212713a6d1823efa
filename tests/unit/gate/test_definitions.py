"""Two definitions of one name in one scope are found, and the repeats that are meant are not."""

import pytest

from agent_queue.core.gate import definitions

F = "def f(): pass\n"


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("a.py", F + "async " + F, "f"),
        ("a.py", f"class T:\n  {F}  @mark.slow\n  {F}", "T.f"),
        ("a.py", f"class T:\n  {F}" * 2, "T"),
        ("a.js", "function f() { return <b/> }\nexport async function f() {}", "f"),
        ("a.ts", "export class A { m(): void {}\n m() {} }", "A.m"),
        ("a.ts", "describe('s', () => { it('t', f); test(\"t\", f) })", '"s"."t"'),
        ("a.rb", "module M\n def f; end\n def f; end\nend", "M.f"),
        ("a.rb", "RSpec.describe A do\n it 't' do\n end\n it 't' do\n end\nend", '"A"."t"'),
        ("a.sh", "f() { :; }\nfunction f { :; }", "f"),
    ],
)
def test_a_second_definition_is_found_unless_a_side_had_it(path, text, name):
    assert [".".join(each) for each in definitions.doubled(path, text, ["", ""])] == [name]
    assert definitions.doubled(path, text, ["", text]) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", f"@overload\n{F}@typing.overload\n{F}{F}"),
        ("a.py", f"class A:\n  @property\n  {F}  @f.setter\n  {F}  @f.expression\n  {F}"),
        ("a.py", "@show.register(int)\ndef _(a): pass\n" * 2),
        ("a.py", f"if a:\n  {F}else:\n  {F}try:\n  {F}except E:\n  {F}"),
        ("a.py", f"class A:\n  {F}class B:\n  {F}{F}"),
        ("a.py", f"{F}{F}("),
        ("a.ts", "function f(a: 1): void\nfunction f(a: 2): void\nfunction f(a) {}"),
        ("a.ts", "class A { get x() {}\n set x(v) {}\n static x() {}\n m(): 1;\n m() {} }"),
        ("a.js", "describe('a', () => { it('t', f) }); describe('b', () => { it('t', f) })"),
        ("a.js", "if (a) { function f() {} } else { function f() {} }"),
        ("a.rb", "class A\n def f; end\n def self.f; end\nend\nclass A\n def g; end\nend"),
        ("a.sh", "if a; then f() { :; }; else f() { :; }; fi"),
        ("a.go", "func init() {}\nfunc init() {}"),
    ],
)
def test_a_repeat_that_is_meant_is_no_clash(path, text):
    assert definitions.doubled(path, text, []) == []
