"""One small plan in each form. Each gives the same three tasks, and has something that is no task."""

import json

TITLES = ["Add paging", "Add a limit", "Document both"]

HEADINGS = """\
# Paging plan

**Goal:** long lists load quickly.

## Constraints

- No new dependency

### Task 1: Add paging

- [ ] **Step 1: Write the failing test**

```python
# 1. not a task
def test_page(): ...
```

- [ ] **Step 2: Commit**

### Task 2: Add a limit

- [ ] **Step 1: At most 50**

### Task 3: Document both

- [ ] Update the README

## Self-review checklist

- [ ] All tests pass
"""
PLAN_MODE = """\
# Paging

## Context

1. Lists are slow
2. People complain

## Changes

### 1. Add paging

In `orders.py`.

### 2. Add a limit

- At most 50

### 3. Document both

## Out of scope

1. Cursors
2. Caching
"""
TABLE = """\
# Paging

| # | Task | Depends on | Status |
|---|------|-----------|--------|
| 0 | Measure it | - | Done |
| 1 | Add paging | 0 | todo |
| 2 | Add a limit | 1 | |
| 3 | Document both | 2 | open |

## Notes

- Ask support first
"""
SPEC_KIT = """\
# Tasks: Paging

## Format: `[ID] [P?] Description`

- **[P]**: can run in parallel

## Phase 1: Setup

- [x] T000 Measure it
- [ ] T001 Add paging

## Phase 2: Orders

- [ ] T002 [P] Add a limit

## Phase 3: Polish

- [ ] T003 [P] Document both

## Notes

- Commit after each task
"""
KIRO = """\
# Implementation Plan

## Tasks

- [ ] 1. Orders
  - [ ] 1.1 Add paging
    - _Requirements: 1.1_
  - [ ]* 1.2 Write a property test
  - [ ] 1.3 Add a limit
- [ ] 2. Document both

## Notes

- Starred tasks are optional

## Task Dependency Graph

```json
{"waves": [{"id": 0, "tasks": ["1.1"]}, {"id": 1, "tasks": ["1.2", "1.3"]}]}
```
"""
OPEN_SPEC = """\
## 1. Orders

- [x] 1.1 Measure it
- [ ] 1.2 Add paging
- [ ] 1.3 Add a limit

## 2. Docs

- [ ] 2.1 Document both
"""
TASK_MASTER = json.dumps(
    {
        "master": {
            "tasks": [
                {"id": 0, "title": "Measure it", "status": "done"},
                {
                    "id": 1,
                    "title": "Add paging",
                    "dependencies": [0],
                    "subtasks": [{"id": 1, "title": "Query"}],
                },
                {"id": 2, "title": "Add a limit", "dependencies": ["1"], "status": "pending"},
                {"id": 3, "title": "Document both", "dependencies": [2], "details": "In the README"},
                {"id": 4, "title": "Cursors", "status": "deferred"},
            ]
        }
    },
    indent=2,
)
RALPH = json.dumps(
    {
        "project": "Paging",
        "userStories": [
            {"id": "US-0", "title": "Measure it", "priority": 1, "passes": True},
            *(
                {"id": f"US-{n}", "title": t, "priority": n + 1, "passes": False}
                for n, t in enumerate(TITLES, 1)
            ),
        ],
    },
    indent=2,
)


def _bead(number, title, kind="blocks", **more):
    links = [{"issue_id": f"p-{number}", "depends_on_id": f"p-{number - 1}", "type": kind}] * (number > 0)
    return json.dumps({"id": f"p-{number}", "title": title, "status": "open", "dependencies": links} | more)


BEADS = (
    "\n".join([_bead(0, "Measure it", status="closed"), *(_bead(n, t) for n, t in enumerate(TITLES, 1))])
    + "\n"
)
FORMS = {
    "Task headings": HEADINGS,
    "plan mode": PLAN_MODE,
    "table": TABLE,
    "Spec Kit": SPEC_KIT,
    "Kiro": KIRO,
    "OpenSpec": OPEN_SPEC,
    "Task Master": TASK_MASTER,
    "Ralph": RALPH,
    "beads": BEADS,
}


def backlog_task(number, title, status="To Do"):
    return (
        f"---\nid: task-{number}\ntitle: {title}\nstatus: {status}\nassignee: [@bo]\n"
        f"dependencies: [{f'task-{number - 1}' * (number > 1)}]\n---\n\n## Acceptance Criteria\n\n- [ ] It works\n"
    )
