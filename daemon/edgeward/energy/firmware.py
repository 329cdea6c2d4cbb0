"""Questions to a Raspberry Pi's firmware."""


class FirmwareError(Exception):
    pass


def vcgencmd(question: str) -> str:
    import subprocess  # slow to import, and only a Pi gets here

    try:
        done = subprocess.run(
            ["vcgencmd", question], capture_output=True, errors="replace", timeout=3, check=False
        )
    except FileNotFoundError as error:
        raise FirmwareError("vcgencmd is missing; install raspi-utils") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FirmwareError(f"vcgencmd failed: {error}") from error
    if done.returncode:
        said = (done.stderr or done.stdout).strip().partition("\n")[0]
        raise FirmwareError(f"vcgencmd failed ({said}); it needs /dev/vcio and the group video")
    return done.stdout
