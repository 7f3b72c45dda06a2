"""The text file for node exporter."""

import http.client
import os
import re
import socket
import subprocess

from harness import need


def export(tallyho, *options):
    command = [tallyho.program("workers"), "touch", 3000, 3000]
    options = ["--prometheus", "t.prom", "-I", 1, *options, "-e", "faults,task-clock,cs:u"]
    rows = tallyho.stat(*options, "--", *command)
    return rows[-3]["value"], (tallyho.folder / "t.prom").read_text()


def faults_in(text):
    return [float(v) for v in re.findall(r'^tallyho_events_total{.*"faults".*} (.+)$', text, re.M)]


def test_counters_add_up_and_what_is_missing_has_no_sample(tallyho, folder):
    total, text = export(tallyho, "--per-cpu")
    assert len(faults_in(text)) == os.cpu_count() and sum(faults_in(text)) == total
    missing = [line for line in text.splitlines() if "cs:u" in line]
    assert missing and all("not-counted" in line for line in missing)
    assert sorted(os.listdir(folder)) == ["counts.json", "t.prom"]
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_a_reader_never_sees_half_a_file(tallyho, folder):
    options = ["--prometheus", "t.prom", "-I", 1, "-e", "task-clock", "--", "sh", "-c", "echo; cat"]
    with tallyho.start("stat", *options, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stat:
        stat.stdout.readline()
        for _ in range(3000):
            text = (folder / "t.prom").read_text()
            assert "# TYPE tallyho_status gauge\n" in text and text.endswith("\n")


def test_node_exporter_serves_it(tallyho, folder):
    total, _ = export(tallyho)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [need("prometheus-node-exporter"), f"--web.listen-address=127.0.0.1:{port}"]
    argv += ["--collector.disable-defaults", "--collector.textfile"]
    argv += [f"--collector.textfile.directory={folder}"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            assert any("TLS is disabled" in line for line in exporter.stderr)
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        finally:
            exporter.kill()
    assert faults_in(page) == [total] and "node_textfile_scrape_error 0" in page
