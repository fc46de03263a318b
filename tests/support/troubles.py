"""Things for the operator to deal with, made through the real store."""

from famstore import mail, sessions, tasks
from famstore.mail import delivery


def stuck_message(sender, receiver, subject):
    """Reserved by a server that is gone."""
    sent = mail.send(sender, receiver.name, {"subject": subject})
    assert delivery.reserve(receiver, lambda message: message.id == sent.id, "server")
    return sent


def lease(agent, title, ttl=60):
    return tasks.claim(agent, tasks.post(agent, {"title": title}).id, ttl=ttl)


def finished_session(starter, other, slug):
    """Three entries, of which the last is a closeout."""
    sessions.start(starter, slug, [starter.name, other.name], "Longer tokens, or refresh tokens?")
    sessions.append(other, slug, "Use **refresh** tokens", kind="decision")
    sessions.append(starter, slug, "Agreed, nothing is open.", kind="closeout")


def folders_of(fam, record):
    """Where a message's or a task's file is, from the fam's root."""
    found = (path.parent.relative_to(fam.root) for path in fam.root.rglob(f"*-{record.id}.json"))
    return sorted(map(str, found))
