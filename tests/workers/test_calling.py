import pytest

from iree_bench.files import remove
from iree_bench.workers.calling import package_version


@pytest.mark.parametrize(
    "record",
    [
        "code/an_importer-{}.dist-info/METADATA",
        "code/an_importer-{}.egg-info/PKG-INFO",
        "editable/an_importer-{}.dist-info/METADATA",
    ],
)
def test_an_upgrade_changes_the_key_however_it_is_installed(tmp_path, monkeypatch, record):
    keys, root = set(), tmp_path / "environment"
    for version in ("1.0", "2.0"):
        remove(root)
        (root / "code/an_importer").mkdir(parents=True)
        (root / "code/an_importer/__init__.py").touch()
        (root / "code/an_importer_extras-9.dist-info").mkdir()
        (file := root / record.format(version)).parent.mkdir(parents=True)
        file.write_text(f"Name: an-importer\nVersion: {version}\n")
        with monkeypatch.context() as patch:
            patch.syspath_prepend(root / "editable")
            patch.syspath_prepend(root / "code")
            keys.add(package_version("an_importer", "an-importer"))
    assert len(keys) == 2
