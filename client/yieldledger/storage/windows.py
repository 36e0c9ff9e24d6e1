"""What Windows needs done otherwise. Elsewhere, these change nothing."""

import ctypes
import os
import sys
from pathlib import Path, PureWindowsPath

_OWNER_ONLY = "D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
"""Its owner, the system and administrators, for all that it holds too, and nothing inherited."""
_PROTECTED_ACCESS_LIST = 0x80000004
_NO_ACCESS_LISTS = (1, 50)
"""What a FAT drive answers. It has no permissions on any system."""
_EXTENDED = "\\\\?\\"


def restrict(path: Path) -> None:
    """Keep other users out of a file or folder, since Windows ignores its mode."""
    if sys.platform != "win32":
        return
    security, descriptor = ctypes.WinDLL("advapi32", use_last_error=True), ctypes.c_void_p()
    parse = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    is_set = parse(_OWNER_ONLY, 1, ctypes.byref(descriptor), None) and security.SetFileSecurityW(
        str(path), ctypes.c_ulong(_PROTECTED_ACCESS_LIST), descriptor
    )
    error = ctypes.get_last_error()
    ctypes.windll.kernel32.LocalFree(descriptor)
    if not is_set and error not in _NO_ACCESS_LISTS:
        raise ctypes.WinError(error)


def extended(folder: Path) -> Path:
    """Name a folder so that paths below it may pass 260 characters, and hold `con` or `nul`."""
    if sys.platform != "win32":
        return folder
    return Path(extended_form(PureWindowsPath(os.path.abspath(folder))))  # noqa: PTH100


def extended_form(absolute: PureWindowsPath) -> str:
    text = str(absolute)
    if text.startswith(_EXTENDED):
        return text
    return f"{_EXTENDED}UNC{text[1:]}" if text.startswith("\\\\") else _EXTENDED + text


def is_console(descriptor: int) -> bool:
    """Whether what calls itself a terminal is one. On Windows, NUL says so too."""
    if sys.platform != "win32":
        return True
    import msvcrt

    handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
    return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)))
