"""An upgrade whose one change numba would miss: an edit to a file that the kernels import."""

import pytest

KERNELS = "/var/lib/semlink/kernels"


@pytest.fixture(scope="module")
def versions(project, own_settings):
    """The tags of the image before and after the edit. The kernels' volume is as the first one left it."""
    if not project.containers():
        project.up(**own_settings)
    project.down("--timeout=0")
    with (project.checkout / "shared/semlink/phy/codes/simd.py").open("a") as source:
        source.write("# edited\n")
    project.run("build", SEMLINK_IMAGE=f"{project.name}:next")
    return f"{project.name}:latest", f"{project.name}:next"


def test_only_the_last_layer_is_built_again(engine, versions):
    old, new = (engine.images.get(tag).attrs["RootFS"]["Layers"] for tag in versions)
    assert old[:-1] == new[:-1] and old[-1] != new[-1]


def test_the_old_kernels_are_out_of_reach_and_then_removed(project, versions, own_settings):
    def shell(image, script):
        volumes = [f"{project.name}_kernels:{KERNELS}"]
        return project.engine.containers.run(image, ["sh", "-c", script], volumes=volumes, remove=True)

    old, new = versions
    in_reach = "find $NUMBA_CACHE_DIR/ -name '*.nbc' || true"
    assert shell(old, in_reach) and not shell(new, in_reach)
    shell(
        new, "mkdir $(readlink $NUMBA_CACHE_DIR) && touch $NUMBA_CACHE_DIR/compiled"
    )  # spares compiling again
    project.run("run", "--rm", "--no-deps", "prepare", SEMLINK_IMAGE=new, **own_settings)
    assert not shell(new, f"find {KERNELS} -name '*.nbc'")
