"""Secrets that their form or their label gives away, whoever they belong to."""

import re

from whycuda.registry.known import known_systems

HIDDEN = "REDACTED"

SECRET_NAME = re.compile(
    r"(?i:token|secret|passw(?:or)?d|passphrase|credential|cookie"
    r"|(?:api|access|account|auth|master|private|session|shared|licen[cs]e)[_-]?key"
    r"|access[_-]?signature|(?<=[_.-])(?:key|auth|pat|pass|pwd|pw)\b|(?<=[;&])(?:pwd|sig)\b)"
)
# A password may hold a slash, which a port's number tells from the start of the path.
LOGIN = re.compile(r"(?<=://)([^\s/?#]*|[^\s/:@]+:(?!\d+/|/)[^\s@]{1,200})@([\w.-]*)")
_WEBSITES = ("python.org", "nvidia.com", "github.com", "github.com/nvidia", "github.com/microsoft")

_KNOWN_FORMS = re.compile(
    r"(?<=/t/)\w\w-[\w-]{20,}(?=/)"  # conda's form of a token
    r"|(?<![A-Za-z0-9])(?:"
    r"(?:hf|api_org|gh[pousr]|github_pat|wandb_v1|[sr]k_(?:live|test)|npm|gsk|r8|lsv2)_\w{16,}"
    r"|(?:sk|gl(?:pat|rt|dt)|pypi|nvapi|xai|xox[abpsr]|tskey|dckr_pat)[-_][\w-]{20,}"
    r"|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|dapi[0-9a-f]{32}|(?:ya29|hvs|SG)\.[\w.-]{24,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    # As Weights & Biases has them. A hash that names a folder or fills a field of its own stays.
    r"""|(?<=[\s"'=:,(\[])(?=[a-f]{0,31}\d)[\da-f]{32,}(?![\w/\\-]|\.\w)"""
    r"|(?<![\w.+-])[\w.+-]+:[^\s/\\:@]+@(?:[\w-]+\.)+[A-Za-z]{2,}"  # a login with no scheme
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]{0,40}-----)?"
)
# `DB_PASSWORD_PROD` and `HF_TOKEN_READ` are secrets, and `token_ids` is not.
_NAME = rf"(?:(?:TOKEN|(?i:secret|password))_\w{{1,30}}|{SECRET_NAME.pattern}s?)"
_FLAG = re.compile(rf"(?<![\w-])--?[\w.-]{{0,60}}?{_NAME}")
_QUOTE = r"""(?:\\*["'])"""
# A path may go on after a folder named `token=…`, and a list of paths after a colon.
# Punctuation belongs to the value, unless another setting or a path follows it.
_BARE = r"""(?:(?!:/|/(?:lib|bin))[^\s"',;&\\]|[,;&](?=\w)(?![\w.-]{1,40}[=:]))+"""
_NEXT = rf"(?:{_QUOTE}?,\s*{_QUOTE}|\s+)"  # between two arguments, on a line or in a list
_WORD = r"""[^\s"']+"""
_LABELS = (
    (rf"{_NAME}{_QUOTE}?\]?\s*=(?!=)>?\s*|{_NAME}{_QUOTE}?:\s+|{_NAME}{_QUOTE}:", _BARE),
    (r"Bearer\s+|(?i:authorization)\W{1,6}(?:Basic|[Tt]oken)\s+|(?i:password):(?![:\s])", _BARE),
    (rf"{_FLAG.pattern}\s+(?!-)", _WORD),
    # Arguments as Python, JSON and Ruby print them, and as Go's and Java's lists do.
    (rf"{_FLAG.pattern}{_QUOTE}?,\s*(?![ub]?{_QUOTE}?--)", r"""[^\s"',\]]+"""),
    # A dictionary's item, or a setting and its value among arguments.
    (rf"""["'](?!-)[\w.-]{{0,60}}?{_NAME}{_QUOTE},\s*(?=[ub]?{_QUOTE})""", _WORD),
    (rf"\b(?:wandb|swanlab){_NEXT}login{_NEXT}(?:--relogin{_NEXT})?(?!-)(?=\S*\d)", _WORD),
    (rf"\blogin\(\s*(?:key\s*=\s*)?(?={_QUOTE})", _WORD),
    (r"(?:sshpass|(?:docker|podman) login\b[^\n]{0,200}?)\W{1,4}-p\b\W{0,2}?\s", _WORD),
    (rf"(?<![\w-])(?:-u|--user){_NEXT}(?=[\w.@-]{{1,60}}:\D)|login \S{{1,60}} password ", _WORD),
    (r"\b(?:mysql\w*|mariadb)\b[^\n]{0,200}?[\s\"']-p(?=[^\s\"'])", _WORD),
    (rf"(?<=[(,\s])key\s*=\s*(?={_QUOTE}\S{{12}})", _WORD),
    (r"<(?i:password|token|secret)>", r"[^<\s]+"),
)
_LABELLED = [
    re.compile(
        rf"""(?P<label>{label})(?:(?P<opening>[ub]?(?P<quote>{_QUOTE}))"""
        rf"""(?:\\\\|(?!(?P=quote))(?:\\.|.))*|(?P<bare>{bare}))"""
    )
    for label, bare in _LABELS
]
_AFTER_A_LABEL = re.compile(r"""[\s=:,>"']""")
"""Each label needs one of these. Most texts are paths, and have none."""
_COUNT_OF_TOKENS = re.compile(r"(?i:tokens)\W{1,8}\d{1,9}\W{0,3}$")
_COOKIES = re.compile(r"(?<=[Cc]ookie: )[^\n\"']+")
_URL = re.compile(r"(://(?:\w+@)?)([\w.-]+|\[[\da-fA-F:]+\])([^\s?\"']*)(\?[^\s\"']*)?")
_OF_A_BUCKET = re.compile(r"\b(?:s3a?|gs|hdfs|abfss?|az|oss)$")
_HAS_ACCOUNTS = re.compile("wandb|comet|neptune|gitlab|bitbucket")
_GITHUB_ACCOUNT = re.compile(r"(?<=github\.com[/:])([\w-]+)(/?)", re.I)
_RANDOM_FOLDER = re.compile(r"(?<=/)(?=[A-Za-z]*\d)[A-Za-z\d]{16,}(?=/|$)")


def without_credentials(text: str) -> str:
    text = _KNOWN_FORMS.sub(HIDDEN, LOGIN.sub(rf"{HIDDEN}@\2", _COOKIES.sub(HIDDEN, text)))
    for labelled in _LABELLED if _AFTER_A_LABEL.search(text) else ():
        text = labelled.sub(_without_value, text)
    return _URL.sub(_plain_url, _GITHUB_ACCOUNT.sub(_plain_account, text))


def without_secrets(text: str) -> str:
    """Return a text for its own user's eyes: unchanged unless it holds more than a host's name."""
    plain = without_credentials(text)
    return plain if HIDDEN in plain else text


def takes_a_secret(argument: str) -> bool:
    """Whether the next word of a command line is a secret, as after `--password`."""
    return bool(_FLAG.fullmatch(argument))


def _without_value(match: re.Match[str]) -> str:
    if _COUNT_OF_TOKENS.search(match[0]):
        return match[0]
    return f"{match['label']}{match['opening'] or ''}{HIDDEN}"


def is_public(place: str) -> bool:
    """Whether a host, or an account as `github.com/NAME`, is that of well-known software."""
    declared = (site for it in known_systems() for site in it.websites)
    return f".{place}".endswith(tuple(f".{site}" for site in (*_WEBSITES, *declared)))


def _plain_account(match: re.Match[str]) -> str:
    name, slash = match.groups()
    return match[0] if slash and is_public(f"github.com/{name.lower()}") else f"user{slash}"


def _plain_url(match: re.Match[str]) -> str:
    start, host, path, query = match.groups()
    if _HAS_ACCOUNTS.search(host):
        path = re.sub(r"^/[^/]+(?=/)", "/user", path)
    if _OF_A_BUCKET.search(match.string, max(match.start() - 8, 0), match.start()):
        path = "/path" * bool(path)  # its folders are named as home folders are
    if not is_public(host):
        host, path = "host", _RANDOM_FOLDER.sub(HIDDEN, path)
    return f"{start}{host}{path}{f'?{HIDDEN}' if query else ''}"
