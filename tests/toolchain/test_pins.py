import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_bench.toolchain.pins import changed_pins, pins_in

RUNTIME = "iree-base-runtime"


def pins_of(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(encoding))
    return pins_in([folder])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "files",
    [
        {"constraints.txt": f"numpy==2.0\n{RUNTIME}==VERSION"},
        {"requirements.txt": f"IREE_Base_Runtime[x] == VERSION  # was {RUNTIME}==1.0\r\n"},
        {"requirements.txt": f"{RUNTIME}==VERSION \\\r\n  --hash=sha256:00\r\n"},
        {"requirements.txt": f"{RUNTIME}==VERSION\n{RUNTIME}==1.VERSION; os_name=='other'"},
        {"requirements-a.txt": f"{RUNTIME}==VERSION", "requirements-b.txt": f"{RUNTIME}==3.13.0"},
        {"requirements.txt": f"{RUNTIME}==VERSION", "requirements_old.txt": f"{RUNTIME}==1.0"},
        {
            "requirements.txt": "-r pins/iree.txt\n-r missing.txt",
            "pins/iree.txt": f"-c ../requirements.txt\n{RUNTIME}==VERSION",
        },
        {"pyproject.toml": f'[project]\ndependencies = ["{RUNTIME} (==VERSION)"]'},
        {"pyproject.toml": f'a = ["{RUNTIME}>=VERSION"]', "constraints.txt": f"{RUNTIME}==VERSION"},
    ],
)
def test_the_pin_that_changed_is_found(tmp_path, files, encoding):
    def side(version):
        versioned = {name: text.replace("VERSION", version) for name, text in files.items()}
        return pins_of(tmp_path / version, versioned, encoding)

    (base,), (new,) = changed_pins(side("3.13.0"), side("3.14.0"))
    assert (str(base), str(new)) == (f"{RUNTIME}==3.13.0", f"{RUNTIME}==3.14.0")


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        (["==3.13.*"], ["===3.14.0"], [["==3.13.*"], ["===3.14.0"]]),
        ([], ["==3.13"], [[], ["==3.13"]]),
        ([">=3", "==3.13"], [">=3"], [["==3.13"], []]),
        (["==3.14"], ["==3.14.0"], [[], []]),
        (["==3.14", "==3.1"], ["==3.14"], [[], []]),
        (["==3.13"], ["==3.13", "==3.13"], [[], []]),
    ],
)
def test_what_counts_as_another_release(tmp_path, base, new, expected):
    sides = [
        pins_of(tmp_path / name, {"requirements.txt": "\n".join(RUNTIME + v for v in versions)})
        for name, versions in (("base", base), ("new", new))
    ]
    assert [[str(pin.versions) for pin in side] for side in changed_pins(*sides)] == expected


@given(st.lists(st.sampled_from([RUNTIME, "==", "3.1", "-r ", "#", ";", "\\", "\n", "[", "."])))
def test_any_file_can_be_read(tmp_path_factory, pieces):
    files = dict.fromkeys(("pyproject.toml", "requirements.txt"), "".join(pieces))
    pins = pins_of(tmp_path_factory.mktemp("pins"), files)
    assert all(pin.wheel == RUNTIME for pin in pins)
    assert changed_pins(pins, pins) == ([], [])
