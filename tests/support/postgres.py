"""A real PostgreSQL server on a private socket. The benchmarks use it too."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg

PASSWORD = "s3cret/p@ss"
_DEBIAN = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
INITDB = shutil.which("initdb") or (str(_DEBIAN[-1]) if _DEBIAN else None)


class Postgres:
    def __init__(self, durable=False):
        self.folder = Path(
            tempfile.mkdtemp(prefix="aq-pg-", dir="/tmp")
        )  # a socket's path must be short
        self._numbers = count()
        self._as_user = {}
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # which the server refuses to run as
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            (self.folder / "password").chmod(0o644)
        self._call(
            "initdb",
            "-U",
            "team",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "--no-sync",
            "-E",
            "UTF8",
        )
        with open(self.folder / "data/postgresql.conf", "a") as settings:
            settings.write(
                f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\nfsync = {durable}\n"
            )
        self.start()

    def _call(self, program, *args):
        argv = [Path(INITDB).resolve().with_name(program), "-D", "data", *args]
        options = {"cwd": self.folder, "env": {"PATH": os.defpath}, "stdout": subprocess.DEVNULL}
        subprocess.run(argv, check=True, **options, **self._as_user)

    def start(self):
        self._call("pg_ctl", "-w", "-l", "log", "start")

    def crash(self):
        self._call("pg_ctl", "-w", "-m", "immediate", "stop")

    def remove(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://team:{quote(PASSWORD, safe='')}@/{database}?host={self.folder}"

    def new_database(self):
        name = f"queue{next(self._numbers)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Saboteur:
    """A socket in front of the server. It breaks the connection at the COMMIT that follows a claim, once."""

    def __init__(self, server, url, delivers_it):
        folder = Path(tempfile.mkdtemp(dir=server.folder))
        self.url = url.replace(str(server.folder), str(folder))
        self.has_struck = False
        self._target, self._delivers_it = str(server.folder / ".s.PGSQL.5432"), delivers_it
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(folder / ".s.PGSQL.5432"))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, upstream = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
            upstream.connect(self._target)
            for ends in ((client, upstream), (upstream, client)):
                threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        has_claimed = False
        with suppress(OSError):
            while data := source.recv(65536):
                has_claimed |= b'"kind":"claimed"' in data
                if has_claimed and b"COMMIT" in data and not self.has_struck:
                    self.has_struck = True
                    source.shutdown(socket.SHUT_RDWR)
                    sink.sendall(data if self._delivers_it else b"")
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
