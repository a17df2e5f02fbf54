"""The one judgement of what is secret, in two strengths.

What is *surely* a credential is reported by lint. What *may* be one is hidden, and that includes all that is
sure: so nothing that lint flags is exported.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object, as_text, is_number
from inspector.schema.shapes import referred_to
from inspector.secrets.marks import ANY_MARK

# The word for a password or a PIN in other widely used languages.
_FOREIGN_PASSWORD = (
    r"kennwort|passwort|geheimzahl|wachtwoord|contrase[nñ]a|mot.?de.?passe|palavra.?passe|l[oö]senord|passord"
    r"|adgangskode|salasana|jelsz[oó]|kata.?sandi|m[aậ]t.?kh[aẩ]u|пароль|κωδικός.?πρόσβασης|كلمة.?المرور|סיסמה"
    r"|पासवर्ड|密码|密碼|口令|パスワード|暗証番号|비밀번호"
    r"|(?<![^\W_])(?:senha|has[lł]o|heslo|[sş]ifre|parola|mdp)(?![^\W\d_])"
)
PASSWORD = re.compile(rf"password|passphrase|passcode|{_FOREIGN_PASSWORD}", re.IGNORECASE)
_FOREIGN = re.compile(_FOREIGN_PASSWORD, re.IGNORECASE)
_ENDS_IN_FOREIGN = re.compile(rf"(?:{_FOREIGN_PASSWORD})$", re.IGNORECASE)
# Names that are as often harmless as secret. From a server, they hide only a value that is no plain word.
AMBIGUOUS_NAME = re.compile(r"(?i)(primary.?)?key|pass|clave")

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|pwd|credential|authorization|cookie|(api|access|private).?key|signature"
    r"|(?<!progress)(?<!max)token(?!s)|(^|[^a-z])(key|auth|sig|pin|otp|cvv|cvc|jwt)($|[^a-z])"
    r"|(db|database|sql|pg|redis|smtp|imap|mail|ftp|ssh|proxy|user|admin|root).?(pass|pw)$|git(hub|lab).?pat$"
    r"|(access|refresh|auth|api).?tokens$|(seed|recovery).?phrase|(recovery|backup|mfa|2fa).?codes?$"
    r"|^-*((new|old|current|confirm|login).?)?(pass|pw|clave)\d?$",
    re.IGNORECASE,
)
# Such as `token_type`: about a secret, and not one.
_ABOUT = re.compile(r"(?i)(type|count|limit|length|methods?|scheme|required|expir\w*)$|^access-control-")
_ABOUT_WORD = re.compile(
    r" (?:name|status|usage|budget|policy|symbol|provider|mode|endpoint|path|consent|column|points|date|at)$"
)
# Everyday names that hold a secret's word. Not `primary key`, which some clouds call a credential.
_EVERYDAY = re.compile(
    r"\b(?:(?:sort|by|partition|foreign|row|issue|ticket|project|cache|idempotency|object|public) key"
    r"|(?:page|pagination|continuation) token|(?:function|method|type) signature|tokeni[sz]er|secretary)\b"
)
_BEYOND = {"maximum": 1, "minimum": -1, "exclusiveMaximum": 0, "exclusiveMinimum": 0}
# What Check sends where the schema wants something else.
WRONG_NUMBER, NO_NUMBER, WRONG_TYPE, NO_CHOICE = 12345, "not-a-number", "not-that-type", "not-a-choice"
_WRONG_TEXT = re.compile(f"{NO_NUMBER}|{WRONG_TYPE}|{NO_CHOICE}|x+")
_SECRET_WORDS = re.compile(
    r"(?:^| )(?:pass ?(?:word|phrase|code)|passwd|pwd|secret|credentials?|otp|totp|cvv|cvc|jwt|pin"
    r"|(?:api|access|private|secret) ?key|(?:credit )?card ?number|credit card"
    r"|(?:access|refresh|auth|api|bearer|session|id|github|bot) ?token)(?: (?:code|value|\d+))?$"
)
_CREDENTIAL = re.compile(
    r"\bsk[-_](?=[\w-]{0,40}\d)[\w-]{20,}|\bgh[pousr]_\w{30,}|\bxox[abp]-[\w-]{10,}|\bAKIA[A-Z0-9]{16}\b"
    r"|\bgithub_pat_\w{40,}|\bglpat-[\w-]{20,}|\brk_live_\w{20,}|\bAIza[\w-]{35}"
    r"|(?<=\bBearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/-]{16,}=*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
    r"(?:-----[\w\s+/=\\:,-]{0,20000}?-----END [A-Z ]{1,31}-----|[-\w\s+/=\\]*)"
)
JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
_WARNS = re.compile(r"(?i)\b(?:not|never|don.t|without)\b")
_QUALIFIER = re.compile(r"(?i)\(|\s(?:for|of|to|from|in|on|with|that|so|here|below|again|please)\b")
_REQUESTS = re.compile(r"(?i)\b(?:enter|type|paste|provide|give|supply|what is|what.s)\b")
_ACTS = re.compile(r"(?i)\b(?:which|why|name|label|reset\w*|forgot\w*|revok\w+|delet\w+|rotat\w+|chang\w+)\b")


@lru_cache(4096)
def names_credential(name: str) -> bool:
    """Says whether a name is surely that of a credential. `key` and `token` alone are not."""
    return _SECRET_WORDS.search(_words(name[-100:])) is not None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[a-z]+|\d+", spaced))


def _asks_for_credential(text: str) -> bool:
    """Says whether a sentence names a secret as the thing to give, and does not just mention one."""
    for sentence in re.split(r"[.!?;\n]", ANY_MARK.sub("…", text[:1000])):
        if _WARNS.search(sentence):
            continue
        # "Your API key for the shop" asks for one; "The name of your API key" does not.
        for clause in re.split(r"[:,]", sentence):
            wanted = _QUALIFIER.split(clause, maxsplit=1)[0].strip()
            if names_credential(wanted) and (_REQUESTS.search(wanted) or _is_label(wanted)):
                return True
    return False


def _is_label(text: str) -> bool:
    """Says whether text reads like a field's label: it is short, and about no action such as a reset."""
    return len(text.split()) <= 5 and not _ACTS.search(text)


def credentials_in(text: str) -> Iterator[re.Match[str]]:
    """Finds the values that are credentials by their form alone, such as API keys and private keys."""
    return _CREDENTIAL.finditer(text)


def takes_credential(name: str, field: Json, message: str = "") -> bool:
    """Says whether a field surely takes a credential.

    `message` is that of a form which has no other field.
    """
    field = as_object(field)
    if field.get("type") in ("boolean", "array") or _is_choice(field):
        return False
    return (
        field.get("format") == "password"
        or any(map(names_credential, (name, as_text(field.get("title")))))
        or any(map(_asks_for_credential, (as_text(field.get("description")), message)))
    )


@lru_cache(4096)
def looks_secret(name: str) -> bool:
    """Says whether a name may be a secret's. Masking, which can be undone, goes by this alone."""
    spaced = re.sub(r"(?<=[a-z])(?=Key|Auth|Pin)", "-", name)
    is_foreign = _FOREIGN.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_SECRET_NAME.search(spaced) or is_foreign) or names_credential(name)


@lru_cache(4096)
def is_made_up(text: str) -> bool:
    """Says whether a text is the inspector's own example, which is no secret and can be replayed."""
    return text.removesuffix("-altered").rstrip("x") == "example"


def is_wrong_on_purpose(value: Json, field: Json) -> bool:
    """Says whether a value is one that Check sends to break this field's schema.

    It must not be hidden, or a replay would send the right value in its place.
    """
    schema = as_object(field)
    if not is_number(value):
        return _WRONG_TEXT.fullmatch(as_text(value)) is not None
    is_just_beyond = any(schema.get(bound) == value - step for bound, step in _BEYOND.items())
    return is_just_beyond or (value == WRONG_NUMBER and schema.get("type") not in ("number", "integer"))


@lru_cache(4096)
def names_a_secret(name: str) -> bool:
    """Says whether to redact the values under a name.

    Redaction cannot be undone, so unlike `looks_secret` it spares names such as `token_type` and `sort_key`.
    """
    if not looks_secret(name):
        return False
    words = _words(name)
    is_everyday = _EVERYDAY.search(words) and not looks_secret(_EVERYDAY.sub("", words))
    return names_credential(name) or not (is_everyday or _ABOUT.search(name) or _ABOUT_WORD.search(words))


@lru_cache(4096)
def surely_names_a_secret(words: str) -> bool:
    """Says whether words end in the name of a secret. In running text, `key` or `auth` is too little."""
    is_token = _words(words).endswith("token") and names_a_secret(words)
    return is_token or names_credential(words) or _ENDS_IN_FOREIGN.search(words) is not None


def secret_fields(schema: Json, message: str = "", root: Json = None) -> set[str]:
    """Returns the properties of a schema whose values may be secret.

    `message` is that of the schema's form. References are looked up in `root`, or else in the schema itself.
    """
    fields = as_object(as_object(schema).get("properties"))
    only_message = message if len(fields) == 1 else ""
    harmless = set[int]()
    return {
        name
        for name, field in fields.items()
        if isinstance(field, dict)
        and not _is_choice(field)
        and (
            names_a_secret(name)
            or takes_credential(name, field, only_message)
            or (field.get("type") == "string" and _FOREIGN.search(only_message))
            or _leads_to_a_secret(field, root or schema, harmless)
        )
    }


def _leads_to_a_secret(field: JsonObject, root: Json, harmless: set[int]) -> bool:
    """Says whether a field, or a schema behind its unions, references, lists and maps, is secret.

    `harmless` collects the ids of the schemas that do not, so fields that share them walk them only once.
    """
    pending, seen = [field], {id(field)}
    while pending:
        if id(schema := pending.pop()) in harmless:
            continue
        if _says_secret(schema):
            return True
        inner = [referred_to(schema.get("$ref"), root), *as_object(schema.get("patternProperties")).values()]
        for keyword in ("anyOf", "oneOf", "allOf", "items", "prefixItems", "additionalProperties"):
            inner += as_list(schema.get(keyword)) or [schema.get(keyword)]
        for part in inner:
            # An object's properties are judged one by one, so its title does not make them all secret.
            is_new = isinstance(part, dict) and id(part) not in seen and not _is_choice(part)
            if is_new and ("properties" not in part or part.get("writeOnly")):
                seen.add(id(part))
                pending.append(part)
    harmless |= seen
    return False


def _says_secret(schema: JsonObject) -> bool:
    return (
        schema.get("writeOnly") is True
        or any(names_a_secret(as_text(schema.get(keyword))) for keyword in ("title", "format"))
        or takes_credential("", schema)
        or (
            schema.get("type") == "string" and _FOREIGN.search(as_text(schema.get("description"))) is not None
        )
    )


def _is_choice(field: JsonObject) -> bool:
    """Says whether a field is a choice among listed values, which is never a secret."""
    options = as_list(field.get("oneOf"))
    return (
        "enum" in field
        or "const" in field
        or (bool(options) and all("const" in as_object(option) for option in options))
    )
