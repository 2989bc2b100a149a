"""Pictures held in a page, so that it needs no other file."""

import base64


def data_address(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
