"""Ray's REST API as far as we use it, on loopback. It runs each job's entrypoint in a shell, as Ray does."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

TOKEN = "a-token-of-the-cluster"


class Job:
    def __init__(self, request, process=None, log=None, **state):
        self.request, self.process, self.log, self.fixed = request, process, log, state

    def state(self):
        if self.fixed:
            return self.fixed
        if (code := self.process.poll()) is None:
            return {"status": "RUNNING"}
        message = f"Job entrypoint command failed with exit code {code}, last available logs:\n{self.log.read_text()}"
        return {"status": "FAILED" if code else "SUCCEEDED", "driver_exit_code": code, "message": message}

    def end(self, how=signal.SIGKILL, **state):
        self.fixed = state
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, how)
            self.process.wait()


class Cluster(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, logs):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.logs = f"http://127.0.0.1:{self.server_port}", logs
        self.nodes = [{"CPU": 2.0}]
        self.jobs = {}
        self.outages = 0
        self.refusals = 0
        """How many of the next submissions find no agent."""
        self.lost_answers = 0
        """How many of the next jobs are taken, while a gateway answers that it gave up waiting."""
        self.fates = []
        """The states in which the next jobs end without ever starting."""
        self.on_the_node = lambda entrypoint: entrypoint
        self.environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[3])}

    def start(self, request):
        name = request["submission_id"]
        if self.fates:
            self.jobs[name] = Job(request, **self.fates.pop(0))
            return
        log = self.logs / name
        with log.open("wb") as file:
            process = subprocess.Popen(
                self.on_the_node(request["entrypoint"]),
                shell=True,
                start_new_session=True,
                cwd=self.logs,
                env=self.environment | request["runtime_env"]["env_vars"],
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        self.jobs[name] = Job(request, process, log)

    def submit(self, request):
        if self.refusals:
            self.refusals -= 1
            return 500, "No available agent"
        if request["submission_id"] in self.jobs:
            return 500, "It already exists"
        self.start(request)
        if self.lost_answers:
            self.lost_answers, self.outages = self.lost_answers - 1, 1
            return 504, "Gateway Timeout"
        return 200, {"submission_id": request["submission_id"]}

    def answer(self, method, path, body):
        if path == "/api/v0/nodes":
            nodes = [{"node_id": f"n{n}", "resources_total": has} for n, has in enumerate(self.nodes)]
            return 200, {"result": True, "data": {"result": {"result": nodes}}}
        if (method, path) == ("POST", "/api/jobs/"):
            return self.submit(body)
        if not (job := self.jobs.get(path.removeprefix("/api/jobs/").removesuffix("/stop"))):
            return 404, "Not found"
        if method == "POST":
            job.end(signal.SIGTERM, status="STOPPED")
            return 200, {"stopped": True}
        if self.outages:
            self.outages -= 1
            return 503, "Busy"
        return 200, job.state()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        if (given := self.headers.get("authorization")) == f"Bearer {TOKEN}":
            status, answer = self.server.answer(self.command, urlsplit(self.path).path, body)
        else:
            status, answer = (403, "Forbidden") if given else (401, "Unauthorized")
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = respond

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    with tempfile.TemporaryDirectory() as logs, Cluster(Path(logs)) as cluster:
        threading.Thread(target=cluster.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield cluster
        finally:
            cluster.shutdown()
            for job in cluster.jobs.values():
                job.end()
