"""Linux's names and codes for the keys and buttons that foot pedals send."""

_RUNS = {
    1: ("KEY", "ESC 1 2 3 4 5 6 7 8 9 0 MINUS EQUAL BACKSPACE TAB Q W E R T Y U I O P LEFTBRACE RIGHTBRACE"),
    28: ("KEY", "ENTER LEFTCTRL A S D F G H J K L SEMICOLON APOSTROPHE GRAVE LEFTSHIFT BACKSLASH"),
    44: ("KEY", "Z X C V B N M COMMA DOT SLASH RIGHTSHIFT KPASTERISK LEFTALT SPACE CAPSLOCK"),
    59: ("KEY", "F1 F2 F3 F4 F5 F6 F7 F8 F9 F10"),
    87: ("KEY", "F11 F12"),
    102: ("KEY", "HOME UP PAGEUP LEFT RIGHT END DOWN PAGEDOWN INSERT DELETE"),
    183: ("KEY", "F13 F14 F15 F16 F17 F18 F19 F20 F21 F22 F23 F24"),
    256: ("BTN", "0 1 2 3 4 5 6 7 8 9"),
    272: ("BTN", "LEFT RIGHT MIDDLE SIDE EXTRA"),
    288: ("BTN", "TRIGGER THUMB THUMB2 TOP TOP2 PINKIE"),
}
"""Names with consecutive codes, by the first one's code."""
NAMES = {
    code: f"{prefix}_{name}"
    for first, (prefix, names) in _RUNS.items()
    for code, name in enumerate(names.split(), first)
}
_CODES = {name: code for code, name in NAMES.items()}
_KEY_MAX = 767


def key_name(code: int) -> str:
    return NAMES.get(code, str(code))


def key_code(key: object) -> int:
    text = str(key).strip().upper()
    code = int(text) if text.isdecimal() else _CODES.get(text, 0)
    if not 1 <= code <= _KEY_MAX:
        raise ValueError(
            f'{key!r} is not a key. Write a name such as "KEY_B", or a code from 1 to {_KEY_MAX}. '
            "An edge with only pedal.device set logs each key that is pressed."
        )
    return code
