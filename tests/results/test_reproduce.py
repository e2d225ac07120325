import shlex

import pytest

from gpumatrix.results.reproduce import reproduce_arguments, reproduce_command
from gpumatrix.results.store import read_cells
from support.cells import cell

REST = "--python 3.11 --as-of 2024-09-11"


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (cell(cuda="12.1"), f"--with torch==2.4.1 {REST} --device cpu"),
        (cell(added=("numpy<2",)), f"--with torch==2.4.1 --with 'numpy<2' {REST} --device cpu"),
        (cell("skipped"), f"--with torch==2.4.1 {REST}"),
        (
            cell(cuda="11.8", device="Tesla T4"),
            "--with torch==2.4.1 --python 3.11 --cuda 11.8 --as-of 2024-09-11 --device cuda",
        ),
        (
            cell(versions={"torch": "2.4.1", "flash-attn": "absent"}, forced=("torch", "numpy>=2")),
            f"--override torch==2.4.1 --with flash-attn==absent --override 'numpy>=2' {REST} --device cpu",
        ),
        (cell(versions={"peft": "0.9.1.dev0@1a2b3c4"}), f"--with 'peft @ ADDRESS' {REST} --device cpu"),
        (
            cell(origins={"torch": "host 0123"}, cuda="12.4"),
            "--with torch==host --python INTERPRETER --as-of 2024-09-11 --device cpu",
        ),
    ],
)
def test_command(record, expected):
    assert reproduce_command(record) == f"gpumatrix run example {expected}"


def test_a_name_stays_one_word():
    assert shlex.split(reproduce_command(cell(target="-my $(file); x.py")))[2] == "./-my $(file); x.py"


def test_the_command_makes_the_same_environment(user, index):
    index.add("lib", "1.0", requires=["helper<2", "extra"], date="2024-01-01")
    index.add("helper", "2.0", date="2023-12-01")
    index.add("extra", "1.0", date="2023-12-01")
    index.add("extra", "2.0", date="2025-01-01")
    user.write("script.py", "import lib")
    user.run("script.py", "--with", "lib==1.0", "--override", "helper==2.0", "--results", "first")
    [first] = read_cells([user.folder / "first"])
    [again] = user.run(*reproduce_arguments(first), "--results", "second").cells
    assert (again["verdict"], again["environment"]) == ("pass", first.environment)
    assert again["packages"] == {"lib": "1.0", "helper": "2.0", "extra": "1.0"}
