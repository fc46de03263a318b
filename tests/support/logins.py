"""Made-up logins, as each program stores one."""

import base64
import json
import time
from datetime import UTC, datetime
from pathlib import Path

from support.stories import put

FILES = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
}
_CHOICES = {
    "codex": (".codex/config.toml", 'env_key = "OPENAI_API_KEY"', "requires_openai_auth = true"),
    "gemini": (".gemini/settings.json", "gemini-api-key", "oauth-personal"),
}


def jwt(lasting):
    claims = {
        "exp": int(time.time()) + lasting,
        "https://api.openai.com/auth": {"chatgpt_account_id": "made-up"},
    }
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def log_in(program, lasting=86400, is_chosen=True):
    """Gives its access token. It has run out if `lasting` is below zero."""
    access, refresh, ends = jwt(lasting), "made-up-refresh-0", int(time.time() + lasting) * 1000
    claude = {"accessToken": access, "refreshToken": refresh, "expiresAt": ends, "subscriptionType": "max"}
    codex = {"id_token": access, "access_token": access, "refresh_token": refresh, "account_id": "made-up"}
    renewed = datetime.now(UTC).isoformat() if lasting > 0 else "2020-01-01T00:00:00Z"
    stored = {
        "claude": {
            "claudeAiOauth": claude | {"scopes": ["user:inference", "user:profile"]},
            "mcpOAuth": {"another": "made-up-token-of-another-service"},
        },
        "codex": {"auth_mode": "chatgpt", "tokens": codex, "last_refresh": renewed},
        "gemini": {
            "access_token": access,
            "refresh_token": refresh,
            "expiry_date": ends,
            "token_type": "Bearer",
        },
    }
    put(Path.home() / FILES[program], json.dumps(stored[program]))
    if is_chosen and program in _CHOICES and (path := Path.home() / _CHOICES[program][0]).exists():
        put(path, path.read_text().replace(*_CHOICES[program][1:]))
    return access
