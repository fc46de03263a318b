"""A bad morning, made as the demo's good one is."""

from famstore.loops import assignments
from famstore.loops import night as nights
from famstore.loops.assignments import Assignment
from famstore.proposals import reviewing
from famstore.tasks import queue
from famtui.demo import shop
from famtui.demo.night import Night
from famtui.demo.shop import Job

TAX = Job("Compute sales tax", "dee", "bo", 48, "tax", "(order):\n    return round(order.total * 0.2)")
JOBS = (
    *shop.JOBS[:2],
    Job("Refund a cancelled order", "cy", "", 14, "", ""),
    TAX,
    *shop.JOBS[4:6],
    Job("Email a refund receipt", "", "", 0, "", "", "3"),
    Job("Show tax on the invoice", "", "", 0, "", "", "4"),
    shop.JOBS[2]._replace(author="ada", after="5"),
    shop.JOBS[3]._replace(author="bo", after="6"),
    Job("Show stock on the product page", "", "", 0, "", "", "9, 10"),
    Job("Write the release notes", "", "", 0, "", "", "7, 8, 11"),
)
QUESTION = "Should refunds go back to the original card, or to store credit?\nI can't go on without knowing."


def bad_morning(folder, clock):
    """Half of the plan is ready. One task asks a question, one was sent back three times, and the cap was hit."""
    night = Night(fam := shop.create(folder, clock))
    night.auth_rework()
    jobs = tuple(job._replace(author="bo") if job.module == "login" else job for job in JOBS)
    shift = shop.Shift(night, "Release 2.5", jobs)
    with shift.run(night.cy, assignments.offer(shift.task(3), False), Assignment(shift.task(3)), 14):
        pass
    tax = shift.propose(4)
    for number, wave in enumerate(((1, 2), (5, 6), (9, 10))):
        shift.board(*wave)
        shift.review(TAX, tax, "It rounds each order, and the law has each line rounded.")
        if number < 2:
            with shift.run(night.dee, {"text": "Revise it"}, Assignment(proposal=tax), 41):
                shift.write(TAX, "#\n" * (number + 1))
                tax = reviewing.revise(night.dee, tax.id, "HEAD")
    shift.end(nights.CAP, 13)
    night.at(9.4)
    queue.ask(night.cy, shift.task(3).id, QUESTION)
    shop.leave_a_message_stuck(night)
    return fam
