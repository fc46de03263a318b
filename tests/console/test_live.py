"""The screen follows the files with no key pressed, or says that it doesn't."""

import shutil

import watchfiles

from famstore import mail, sessions
from famstore.disk.watch import Watcher
from famstore.oversight.snapshot.observer import Observer
from support.console import console, current_row, lines, press, screen_text, settled, until, words
from support.fams import write_manifest
from support.stories import claimed_task


async def test_a_log_is_followed_until_it_is_scrolled_and_then_counts_what_is_new(fam, ada, bo):
    sessions.start(ada, "auth", "ada,bo", "Entry 0")
    for number in range(1, 30):
        sessions.append(ada, "auth", f"Entry {number}")
    async with console(fam) as pilot:
        await press(pilot, "5")
        sessions.append(bo, "auth", "Use **refresh** tokens")
        await until(pilot, lambda: lines(pilot, "#detail")[-1] == "Use refresh tokens")
        await press(pilot, "tab", "pageup")
        reading = lines(pilot, "#detail")
        sessions.append(bo, "auth", "Later")
        sessions.append(bo, "auth", "Latest")
        await until(pilot, lambda: "↓ 2 new entries" in screen_text(pilot))
        assert lines(pilot, "#detail") == reading
        await press(pilot, "G")
        assert lines(pilot, "#detail")[-1] == "Latest"
        assert "new entries" not in screen_text(pilot)


async def test_new_mail_appears_though_the_watcher_keeps_dying(fam, ada, monkeypatch):
    def dead(*paths, **options):
        raise OSError("inotify instance limit reached")

    monkeypatch.setattr(watchfiles, "watch", dead)
    async with console(fam) as pilot:
        await press(pilot, "2")
        mail.send(ada, "bo", {"subject": "Still here"})
        await until(pilot, lambda: "Still here" in words(pilot, "#list"))


async def test_new_mail_appears_though_every_event_is_lost(fam, ada, monkeypatch):
    def deaf(*paths, stop_event, **options):
        stop_event.wait()
        return ()

    monkeypatch.setattr(watchfiles, "watch", deaf)
    async with console(fam) as pilot:
        await press(pilot, "2")
        mail.send(ada, "bo", {"subject": "Still here"})
        await until(pilot, lambda: "Still here" in words(pilot, "#list"))


async def test_a_root_that_goes_is_reported_and_its_replacement_is_shown(fam, ada, tmp_path):
    mail.send(ada, "bo", {"subject": "In the backup"})
    shutil.copytree(fam.root, tmp_path / "backup")
    mail.send(ada, "bo", {"subject": "Lost since"})
    async with console(fam) as pilot:
        fam.root.rename(tmp_path / "old")
        await until(pilot, lambda: "Damaged" in words(pilot, "#list"))
        await press(pilot, "2")
        (tmp_path / "backup").rename(fam.root)
        await until(pilot, lambda: lines(pilot) == ["> unread ada → bo In the backup 0s"])


async def test_the_header_says_stale_for_as_long_as_the_fam_cannot_be_read(fam, monkeypatch):
    def broken(observer, survey):
        raise OSError("the disk went away")

    async with console(fam) as pilot:
        with monkeypatch.context() as patch:
            patch.setattr(Observer, "snapshot", broken)
            await until(pilot, lambda: "stale since 08:42" in words(pilot, "#header"))
            assert "the disk went away" in words(pilot, "#header")
        await until(pilot, lambda: words(pilot, "#header").endswith("Start 08:42"))


async def test_a_damaged_file_is_a_finding_and_is_kept(fam, stuck):
    async with console(fam) as pilot:
        (torn := fam.root / "bo/new/torn.json").write_text('{"id": ')
        await settled(pilot)
        await press(pilot, "/", *"damaged", "enter")
        assert words(pilot, "#detail").startswith("bo/new/torn.json: it is not JSON")
    assert torn.read_text() == '{"id": '


async def test_a_flood_of_arrivals_does_not_push_the_selected_message_out_of_the_list(fam, ada, monkeypatch):
    monkeypatch.setattr("famtui.console.views.mail._UNREAD_DEPTH", 1)
    for number in range(101):
        mail.send(ada, "bo", {"subject": f"Early {number}."})
    async with console(fam) as pilot:
        await press(pilot, "2")
        for _ in range(3):
            for _ in range(75):
                mail.send(ada, "bo", {"subject": "Later"})
            await settled(pilot)
        assert "Early 100." in current_row(pilot)


async def test_a_lease_expires_on_screen_though_no_file_changes(fam, ada, clock):
    claimed_task(ada, text="Migrate auth tables", ttl=60)
    async with console(fam) as pilot:
        assert "Nothing needs you" in words(pilot, "#list")
        clock.advance(61)
        await until(pilot, lambda: "Lease expired" in words(pilot, "#list"))


async def test_the_places_widen_for_long_names(fam, repo):
    write_manifest(fam.root, ["frontend-reviewer-1", "frontend-reviewer-2"], repo)
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert "frontend-reviewer-1 frontend-reviewer-2" in " ".join(words(pilot, "#places").split())


async def test_a_quiet_console_looks_less_often_is_not_stale_and_still_notices(fam, ada, monkeypatch):
    monkeypatch.setattr(Watcher, "_run", lambda watcher: None)
    async with console(fam) as pilot:
        await until(pilot, lambda: pilot.app.main.scene.look.lasts > 1)
        mail.send(ada, "operator", {"text": "Ship it?"})
        await until(pilot, lambda: "Ship it?" in screen_text(pilot))
        assert pilot.app.main.scene.look.lasts == 1
        await until(pilot, lambda: "stale" not in words(pilot, "#header"))


async def test_a_view_opens_where_it_was_left_however_deep_in_its_history(fam, ada, bo):
    for number in range(60):
        mail.send(ada, "bo", {"text": f"Message {number}."})
        mail.ack(bo, mail.receive(bo).id)
    async with console(fam) as pilot:
        await press(pilot, "2")
        await press(pilot, *"j" * 50)
        await press(pilot, "4")
        await press(pilot, "2")
        assert "Message 9." in current_row(pilot)
