"""Tells which columns identify someone or something: names, emails, phone numbers and ids.

Such a column stays out of fits, reports and models. Leaving out a category by mistake costs
little, and the summary says so, so doubtful columns count as identifiers.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "ssn", "iban", "passport", "login", "username"}
# These also head plain categories, as in "country code" or "phone: yes", so digits must follow.
_NUMBER_WORDS = {"no", "nr", "num", "number", "code", "ref", "sku", "isbn", "ean", "fips", "mrn"}
_NUMBER_WORDS |= {"zip", "zipcode", "postcode", "postalcode", "plz", "phone", "telephone", "tel"}
_NUMBER_WORDS |= {"fax", "telefon", "téléphone", "teléfono", "msisdn"}
_JOINED_ID = re.compile(
    r"(cust|customer|client|user|member|order|invoice|account|acct|product|item|store|employee|emp"
    r"|patient|session|ticket|transaction|serial|phone|response|case|record|sample|subject|kunden"
    r"|student|staff|person|participant|respondent|passenger|visitor|device|policy|loan|claim|card"
    r"|booking|contract|vendor|supplier|shop|branch|site|batch|lot|part|receipt|trans|txn|row|seq"
    r"|household|hh|object|listing|host|trip|movie|game|player|team|school|company|resp|prod|sku)"
    r"(id|no|nr|num|key|ref)|\w{2,}(number|nummer|code|uuid|guid)|identifi(er|ant)|seqn"
)
_ID_PREFIXES = {"id", "cod", "codigo", "código"}
_PREPOSITIONS = {"of", "on", "per", "by", "in", "a", "with"}  # "lines of code" is no code

_NAME_WORDS = {"name", "names", "surname", "firstname", "lastname", "fullname", "nickname"}
_NAME_WORDS |= {"vorname", "nachname", "nom", "prénom", "nombre", "apellido", "nome", "naam"}
_PERSON_WORDS = {"customer", "client", "user", "member", "patient", "employee", "person", "who"}
_PERSON_WORDS |= {"owner", "manager", "agent", "rep", "salesperson", "salesman", "seller", "buyer"}
_PERSON_WORDS |= {"author", "assignee", "reporter", "reviewer", "contact", "sender", "recipient"}
_PERSON_WORDS |= {"doctor", "physician", "nurse", "teacher", "student", "driver", "player", "guest"}
_PERSON_WORDS |= {"respondent", "participant", "donor", "cashier", "supervisor", "technician"}
_PERSON_WORDS |= {"by", "kunde", "mitarbeiter", "cliente"}
_THING_WORDS = {"country", "state", "city", "town", "region", "county", "province", "district"}
_THING_WORDS |= {"area", "island", "location", "site", "branch", "store", "shop", "station"}
_THING_WORDS |= {"product", "item", "brand", "model", "plan", "category", "type", "class", "group"}
_THING_WORDS |= {"segment", "department", "team", "channel", "campaign", "species", "status"}
_THING_WORDS |= {"day", "weekday", "month", "title", "job", "occupation", "role", "industry"}
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "none", "other", "new", "returning", "existing"}

# An email, or a phone number that is international or in three parts, anywhere in a cell.
_CONTACT = re.compile(
    r"\S@[\w-]+\.\w|\+\d(?:[ ()./-]{0,2}\d){7}|\d{2}\)?[ ./-]\d{2,4}[ ./-]\d{2}[ .-]?\d{2}"
)
_ID = re.compile(
    r"[^\W\d]+[-_ #:/]*\d{3}.*"  # C-7712
    r"|(?=.*\d.*\d)(?=.*[a-z]\d+[a-z])[\w-]{6,}"  # a hash or UUID
    r"|(?:\d+[.:-]){3}\d+"  # an IP address
    r"|(?:\(\d+\) ?|0\d+[ /-])\d[\d -]{4,}|\d{3}-\d{4}"  # a local phone number
    r"|@\w+|https?://.*",
    re.IGNORECASE,
)
_INITIAL_OR_TITLE = re.compile(r"([A-Z]\. ?)+[A-Z]\w\w|(Mrs?|Ms|Miss|Dr|Prof|Herr|Frau)\.? [A-Z]")
_MANY_LEVELS = 12  # few categories have more that are each several capitalised words


def words_of(heading: str) -> list[str]:
    """A heading's words in lower case, whether spaces, marks or capitals part them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return re.findall(r"[^\W_]+", spaced.casefold())


def names_an_id(heading: str) -> bool:
    """Whether whole numbers under this heading would be ids or codes."""
    if not (words := words_of(heading)):
        return heading.strip() == "#"
    is_object = len(words) > 2 and words[-2] in _PREPOSITIONS
    is_named = words[-1] in _ID_WORDS | _NUMBER_WORDS or _JOINED_ID.fullmatch(words[-1])
    return (
        bool(is_named and not is_object) or words[0] in _ID_PREFIXES or heading.rstrip()[-1] == "#"
    )


def names_a_person(heading: str) -> bool:
    words = words_of(heading)
    return bool(words) and words[-1] in _PERSON_WORDS and not set(words[:-1]) & _PREPOSITIONS


def names_a_thing(heading: str) -> bool:
    """Whether whole numbers under this heading would stand for sorts, as under "region"."""
    words = words_of(heading)
    return bool(words) and words[-1] in _THING_WORDS and not set(words[:-1]) & _PREPOSITIONS


def is_contact(cell: str) -> bool:
    return bool(_CONTACT.search(cell))


def are_ids(heading: str, levels: Sequence[str]) -> bool:
    """Whether a column with these distinct texts holds ids, emails or phone numbers."""
    if any(map(is_contact, levels)) or _most(_ID.fullmatch(level) for level in levels):
        return True
    if not names_an_id(heading) or _are_answers(levels):
        return False
    return bool(_ID_WORDS & set(words_of(heading))) or _most(re.search(r"\d", x) for x in levels)


def are_names(heading: str, levels: Sequence[str]) -> bool:
    """Whether a column with these distinct texts holds people's names."""
    words = set(words_of(heading))
    is_of_things = bool(words & _THING_WORDS) and not names_a_person(heading)
    if is_of_things or _are_answers(levels):
        return False
    if words & _NAME_WORDS:
        return True
    if names_a_person(heading) and (len(levels) > 3 or not all(map(_is_plain_word, levels))):
        return True
    # No list has every name, so a third of the levels is enough.
    if 3 * sum(map(_has_a_name, levels)) >= len(levels):
        return True
    return len(levels) > _MANY_LEVELS and _most(" " in x and x.istitle() for x in levels)


def _most(flags: Iterable[object]) -> bool:
    found = list(map(bool, flags))
    return 2 * sum(found) > len(found)


def _are_answers(levels: Sequence[str]) -> bool:
    return all(level.casefold() in _ANSWERS for level in levels)


def _is_plain_word(level: str) -> bool:
    return level.isalpha() and (level.islower() or _are_answers([level]))


def _has_a_name(level: str) -> bool:
    letters = unicodedata.normalize("NFKD", level).encode("ascii", "ignore").decode()
    return bool(_INITIAL_OR_TITLE.match(level) or _common_names().intersection(words_of(letters)))


@cache
def _common_names() -> frozenset[str]:
    """Common given names and surnames that are no ordinary English words."""
    return frozenset(files(__package__).joinpath("common_names.txt").read_text().split())
