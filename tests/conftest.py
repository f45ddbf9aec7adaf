import signal

# `nohup` and a shell's `&` ignore these, and children would inherit that. They do not inherit a handler.
for name in ("SIGHUP", "SIGINT"):
    if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
