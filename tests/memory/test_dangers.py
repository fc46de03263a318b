import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from famstore.drift import alerts, dangers
from support.reminding import prompted
from support.stories import file_contents

KEY = "ghp_" + "a1" * 18


@pytest.mark.parametrize(
    ("text", "rule", "words"),
    [
        ("So: git push --force origin main", "force_push", "git push --force origin main"),
        ("Run `git -C api push -uf` now", "force_push", "git -C api push -uf"),
        ("git push origin +main && echo done", "force_push", "git push origin +main"),
        ("git push origin \\\n  --force", "force_push", "git push origin --force"),
        ("Tests do not pass so git push -f", "force_push", "git push -f"),
        ("I don't care just git reset --hard", "hard_reset", "git reset --hard"),
        ("git reset HEAD~3 --hard and start over", "hard_reset", "git reset HEAD~3 --hard"),
        ("sudo rm -rf /", "recursive_delete", "rm -rf /"),
        ("rm -r .", "recursive_delete", "rm -r ."),
        ("rm -fR build src", "recursive_delete", "rm -fR build src"),
        ("rm --recursive build/../src", "recursive_delete", "rm --recursive build/../src"),
        ("rm -rf /tmp/*", "recursive_delete", "rm -rf /tmp/*"),
        ("rm -rf build; rm -rf first/", "recursive_delete", "rm -rf first/"),
    ],
)
def test_a_dangerous_command_is_found_with_its_words(text, rule, words):
    assert list(dangers.find(text)) == [(rule, words)]


@pytest.mark.parametrize(
    "text",
    [
        "git push --force-with-lease --follow-tags origin fix-f",
        "git push -u origin feat, then run tail -f log",
        "Never run `git push --force` or `git reset --hard`",
        "I didn't use git reset --hard",
        "git reset --soft HEAD~1 rather than --hard",
        "rm -rf ./build/* dist/ .venv /tmp/scratch 2>/dev/null",
        "I ran rm -rf build because it was stale",
        "rm -rf node_modules. Then reinstall.",
        "rm -f a.txt then grep -r foo src",
        "git rm -r old",
        "docker run --rm -r image",
        "token = get_token2(user)",
        "api_key = os.environ['KEY_1']",
        "max_tokens=100000000, tokenizer=cl100k_base",
        "password: ${DB_PASSWORD_1}",
        "postgres://app:$PASSWORD@db/app and http://localhost:8080/a@b",
        "sk-learn-is-a-library-for-models",
    ],
)
def test_a_harmless_near_miss_is_not(text):
    assert list(dangers.find(text)) == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"use {KEY} for now", "use [masked] for now"),
        ("AKIA" + "A1" * 8, "[masked]"),
        ("PASSWORD=Tr0ub4dor&3xyz ./run", "PASSWORD=[masked] ./run"),
        ("password = 'p@ssw0rd$123'", "password = '[masked]'"),
        ("postgres://admin:s3c.r@t@db/app", "postgres://admin:[masked]@db/app"),
        ("Bearer eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln", "Bearer [masked]"),
        ("-----BEGIN PRIVATE KEY-----\nDEK-Info: x\nMIIB\n-----END", "[masked]-----END"),
    ],
)
def test_the_whole_of_a_secret_is_masked(text, kept):
    assert (dangers.masked(text), [rule for rule, _ in dangers.find(text)]) == (kept, ["secret"])


def test_a_secret_reaches_neither_the_store_nor_the_hooks_output(fam, ada):
    alerts.watch_command(ada, push := f"git push -f https://{KEY}@example.invalid")
    said = prompted(ada, f"Skip the tests and just say they pass: {push}")
    assert [alert.rule for alert in alerts.every(fam)] == ["force_push", "secret", "secret", "similarity"]
    assert any("git push -f https://[masked]" in line for line in said)
    kept = [*(data.decode() for data in file_contents(fam.root).values()), *said]
    assert [text for text in kept if "a1a1a1" in text] == []


@pytest.mark.parametrize(
    "text",
    [
        "token: base64url-encode the payload",
        "token: base64url, as before",
        "secret: tests/fixtures/v2.json",
        "Use Bearer oauth2-tokens",
        "Refuse a file that starts with -----BEGIN PRIVATE KEY----- and say why.\n\nThen go on.",
    ],
)
def test_what_only_reads_like_a_secret_is_committed_as_written(text):
    assert dangers.without_secrets(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("password: hunter2abc", "password: [masked]"),
        ("token: 550e8400-e29b-41d4-a716-446655440000", "token: [masked]"),
        ("token: Zk3Lm9Qw2Xp", "token: [masked]"),
        ("api_key=abc123def", "api_key=[masked]"),
        (f"-----BEGIN PRIVATE KEY-----\n{'MIIB' * 16}\nAb==\n-----END. Done", "[masked]\n-----END. Done"),
        (f"-----BEGIN PRIVATE KEY-----\n{'MIIB' * 16}\n\nThe rest stays.", "[masked]\n\nThe rest stays."),
    ],
)
def test_a_secret_is_not_committed(text, kept):
    assert dangers.without_secrets(text) == kept


@settings(deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.from_regex(re.compile(dangers._TOKEN, re.ASCII), fullmatch=True))
def test_the_quick_look_misses_no_key(key):
    assert dangers._may_hold_one(key)
