import pytest

from agent_queue.core.confinement import places


@pytest.mark.parametrize(
    ("program", "is_macos", "variables", "cache"),
    [
        ("uv", True, {}, "/h/.cache/uv/"),
        ("uv", False, {"UV_TOOL_DIR": "/tools"}, "/tools/.lock"),
        ("poetry", True, {}, "/h/Library/Caches/pypoetry/"),
        ("poetry", True, {"XDG_CACHE_HOME": "/xdg"}, "/xdg/pypoetry/"),
        ("go", True, {"XDG_CACHE_HOME": "/xdg"}, "/h/Library/Caches/go-build/"),
        ("go", False, {}, "/h/.cache/staticcheck/"),
        ("yarn", True, {}, "/h/Library/Caches/Yarn/"),
        ("mvn", False, {}, "/h/.m2/repository/"),
        ("gradle", True, {}, "/h/.gradle/caches/"),
        ("pnpm", False, {}, "/h/.local/share/pnpm/.tools/"),
        ("pnpm", True, {}, "/h/Library/pnpm/package-manager-store/"),
    ],
)
def test_an_installed_tool_may_write_its_cache(program, is_macos, variables, cache):
    env = {"HOME": "/h", **variables}
    assert cache in places.caches(env, lambda name: name == program, is_macos)
    assert cache not in places.caches(env, lambda name: False, is_macos)
