import io
import struct
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from mimir.contract import limits
from mimir.contract.instructions import with_block
from tests.web.conftest import new_shop
from tests.web.tabs import expect_notice, press

TEXT = "# Café\n\nThe crème brûlée is served at noon, and the façade is naïve.\n"


def zipped(files, method=ZIP_DEFLATED):
    with ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def bodies(shop):
    return {memory["path"]: memory["body"] for memory in shop.agent.list(with_bodies=True)["memories"]}


def test_a_folder_keeps_its_shape_and_leaves_out_what_is_no_note(browser, page, shop, tmp_path):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot choose a folder in Firefox")
    notes = {"alpha/README.md": "Alpha", "beta/README.md": "Beta", "beta/deep/Größe.md": "Size"}
    others = {"LICENSE.md": "MIT", ".obsidian/x.md": "Settings", "video.mp4": "x" * (limits.REQUEST_BYTES + 1)}
    for name, text in (notes | others).items():
        (tmp_path / "vault" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "vault" / name).write_text(text)
    page.goto(shop.at("files"))
    page.get_by_label("Or a folder").set_input_files(tmp_path / "vault")
    page.wait_for_function("() => document.querySelector('[data-notes]').files.length === 5")
    press(page, "Upload")
    expect_notice(page, "3 written, 0 unchanged, 0 skipped.")
    assert "licence or boilerplate" in page.locator("main").inner_text()
    assert bodies(shop) == {f"vault/{name[:-3].lower()}": text for name, text in notes.items()}


def test_an_export_uploads_again_as_the_zip_that_it_is(page, shop, tmp_path):
    other = new_shop(shop.server)
    other.agent.write(path="a/b:c", body="One\r\ntwo", title="Own", kind="gotcha", cites=[{"file": "x", "quote": "y"}])
    other.agent.write(path="日本語", body="---\ntitle: Inner\n---\nText", pinned=True)
    other.agent.write(path="license", body="We ship under Apache-2.0.")
    other.agent.ingest(files=[{"path": "big.md", "body": "word " * 200}])
    (tmp_path / "export.zip").write_bytes(other.owner.get(other.at("export.zip")).body)
    page.goto(shop.at("files"))
    page.get_by_label("Files or a zip").set_input_files(tmp_path / "export.zip")
    press(page, "Upload")
    expect_notice(page, "4 written, 0 unchanged, 0 skipped.")
    exported, uploaded = (each.agent.list(with_bodies=True)["memories"] for each in (other, shop))
    assert [memory | {"author": shop.owner.user} for memory in exported] == uploaded


def test_more_notes_than_one_ingest_takes_go_in_and_come_out(shop):
    reply = shop.owner.upload(shop.at("files"), {"n.zip": zipped({f"n/{number}.md": "x" for number in range(600)})})
    assert "600 written" in reply.text
    assert len(set(ZipFile(io.BytesIO(shop.owner.get(shop.at("export.zip")).body)).namelist())) == 600


def test_files_are_read_as_people_save_them(shop):
    files = {f"{name}.md": TEXT.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")}
    files |= {"logo.png": b"\x89PNG\0\0\0", "empty.md": b""}
    reply = shop.owner.upload(shop.at("files"), files, folder="Docs")
    assert "2 written, 0 unchanged, 3 skipped" in reply.text
    assert "cp1252.md It is not UTF-8" in reply.text
    assert "no encoding named 'klingon'" in shop.owner.upload(shop.at("files"), files, encoding="klingon").text
    assert "1 written, 2 unchanged" in shop.owner.upload(shop.at("files"), files, folder="Docs", encoding="cp1252").text
    assert list(bodies(shop).values()) == [TEXT] * 3


def test_the_instructions_that_connect_wrote_are_no_memory(shop):
    shop.owner.upload(shop.at("files"), {"AGENTS.md": with_block("Use tabs.\n", "Call memory_digest.\n").encode()})
    assert bodies(shop) == {"agents": "Use tabs.\n"}


def test_a_changed_file_replaces_an_earlier_upload_only_when_asked(shop):
    shop.owner.upload(shop.at("files"), {"README.md": b"Alpha"})
    assert "Tick Overwrite" in shop.owner.upload(shop.at("files"), {"README.md": b"Beta"}).text
    assert bodies(shop) == {"readme": "Alpha"}
    assert "README.md , uploaded" in shop.owner.get(shop.at("memory?path=readme")).text
    shop.owner.upload(shop.at("files"), {"README.md": b"Beta"}, overwrite="on")
    assert bodies(shop) == {"readme": "Beta"}


def test_odd_members_of_a_zip_are_skipped_with_their_cause(shop):
    link = ZipInfo("link.md")
    link.external_attr = 0o120777 << 16
    members = {"../up.md": "x", "a\\b.md": "Windows", link: "a/b.md", "huge.md": "x" * 6_000_000, "in.zip": "x"}
    members |= {"__MACOSX/._b.md": "x", "mac-GG.md": "Unflagged UTF-8"}
    archives = {
        "a.zip": zipped(members).replace(b"mac-GG", "mac-ö".encode()),
        "b.zip": zipped({"b.md": "x"}, ZIP_BZIP2),
    }
    reply = shop.owner.upload(shop.at("files"), archives)
    assert bodies(shop) == {"a/b": "Windows", "mac-ö": "Unflagged UTF-8"}
    for cause in ("'..' segment", "It is a link", "limit is 1,048,576", "Deflate", "not a note", "a tool's own file"):
        assert cause in reply.text


def test_a_zip_that_understates_a_size_is_not_unpacked_past_it(shop):
    honest = zipped({"note.md": "x" * 3_000_000})
    lying = honest.replace(struct.pack("<I", 3_000_000), struct.pack("<I", 10))
    assert "damaged in the zip" in shop.owner.upload(shop.at("files"), {"a.zip": lying}).text
    assert bodies(shop) == {}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: {"": b""}, "Choose at least one file"),
        (lambda: {"good.md": b"x", "a.zip": zipped({"a.md": "x"})[:-30]}, "damaged, or is not a zip"),
        (lambda: {"a.zip": zipped({f"{number}.md": "x" for number in range(10_001)})}, "limit is 10,000"),
        (lambda: {"a.zip": zipped({f"{number}.md": "x" * 10**6 for number in range(68)})}, "once unpacked"),
    ],
    ids=["nothing", "damaged", "count", "size"],
)
def test_a_refused_upload_stores_nothing(shop, files, cause):
    assert cause in shop.owner.upload(shop.at("files"), files()).text
    assert shop.agent.paths() == []


def test_a_request_past_the_limit_is_refused_unread(shop):
    too_long = shop.owner.send("POST", shop.at("files"), headers={"Content-Length": str(9 << 20)})
    assert (too_long.status, "8 MiB" in too_long.text) == (413, True)
