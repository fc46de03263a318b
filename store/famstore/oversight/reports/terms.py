"""famtui's own words. Each is explained wherever it is first met, in these sentences."""

TERMS = {
    "ack": "To ack a message is to say that it has been dealt with.",
    "closeout": "A closeout is the entry with which an agent says that a session is finished.",
    "drift": "Drift is a prompt or a command that looks like a known way of going wrong.",
    "change": "A change can land once it is approved, passes its checks, and has no blocking critique.",
    "lease": "A lease is an agent's hold on a task. It runs out unless it is renewed.",
    "park": "Parked mail is set aside: it is kept, and no longer delivered.",
    "promote": "To promote a session is to commit its minutes in your repo.",
    "reserved": "Reserved mail has been taken by its agent, and not yet acked.",
    "train": "The train is your branch with each approved change merged and tested on top.",
}
