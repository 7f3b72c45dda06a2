"""Root must not be misled by what another user can write. These need root, to play both users."""

import os

import pytest
from harness import need, run

OTHER = 65534
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")

WRITERS = {
    "stat": ["stat", "-e", "cs", "-o", "{}", "true"],
    "intervals": ["stat", "-e", "cs", "-I", "1000", "-o", "{}", "true"],
    "prometheus": ["stat", "-e", "cs", "-I", "1000", "--prometheus", "{}", "true"],
    "record": ["record", "-o", "{}", "true"],
    "baseline": ["compare", "-r", "2", "--save", "{}", "true"],
}


def given_away(path, mode=None):
    os.chown(path, OTHER, OTHER, follow_symlinks=False)
    if mode:
        path.chmod(mode)
    return path


def link_of_other(path, target):
    path.symlink_to(target)
    return given_away(path)


@pytest.fixture
def precious(folder):
    """A file in a folder that only root may enter."""
    (folder / "private").mkdir(0o700)
    path = folder / "private/precious"
    path.write_text("precious")
    yield path
    assert os.listdir(path.parent) == [path.name] and path.read_text() == "precious"


@pytest.fixture
def home(folder):
    (folder / "home").mkdir()
    return given_away(folder / "home")


@pytest.fixture(params=WRITERS)
def write(request, tallyho):
    def to(path, **options):
        return tallyho(*[word.format(path) for word in WRITERS[request.param]], **options)
    return to


def test_another_users_link_leads_no_output_out_of_their_folders(write, folder, home, precious):
    link_of_other(folder / "file", precious)
    link_of_other(home / "dangling", precious.with_name("new"))
    link_of_other(home / "folder", precious.parent)
    (folder / "ours").symlink_to("home/folder")
    for path in ("file", "home/dangling", "home/folder/precious", "ours/precious"):
        refused = write(path, status=None)
        assert refused.returncode and f"a link of user {OTHER}" in refused.stderr


def test_links_that_stay_within_their_owners_folders_are_followed(write, folder, home):
    link_of_other(folder / "work", home)
    (folder / "ours").symlink_to("work/result")
    write("ours")
    assert (home / "result").stat().st_size and (folder / "ours").is_symlink()


def test_no_output_is_written_through_a_hard_link(write, home, precious):
    os.link(precious, home / "result")
    link_of_other(home / "result.old", precious)
    write("home/result")
    assert (home / "result").read_bytes() != b"precious"


def test_no_output_goes_into_another_users_pipe(write, folder):
    os.mkfifo(folder / "pipe")
    given_away(folder / "pipe")
    assert f"pipe of user {OTHER}" in write("pipe", status=None).stderr


def test_results_keep_the_earlier_files_owner_and_mode(tallyho, home):
    (home / "result").write_text("earlier")
    given_away(home / "result", 0o640)
    tallyho("stat", "-o", "home/result", "true")
    status = (home / "result").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (OTHER, 0o640)


def test_a_plain_user_is_safe_in_a_sticky_folder(unprivileged, folder):
    folder.chmod(0o1777)
    (folder / "theirs").write_text("theirs")
    (folder / "theirs").chmod(0o666)
    (folder / "link").symlink_to("elsewhere")
    os.lchown(folder / "link", 1, 1)
    assert "another user" in unprivileged("stat", "-o", "theirs", "true", status=125).stderr
    assert "a link of user 1" in unprivileged("stat", "-o", "link", "true", status=125).stderr


def test_a_file_in_a_closed_folder_is_written_in_place(unprivileged, folder):
    folder.chmod(0o755)
    (folder / "result").write_text("earlier" * 1000)
    given_away(folder / "result")
    unprivileged("stat", "-o", "result", "true")
    assert "earlier" not in (folder / "result").read_text()


def test_only_the_caller_of_sudo_may_own_the_control_pipe(tallyho, folder):
    os.mkfifo(folder / "control")
    given_away(folder / "control")
    command = ["stat", "--control", "fifo:control", "true"]
    assert f"pipe of user {OTHER}" in tallyho(*command, status=125).stderr
    tallyho(*command, env={**os.environ, "SUDO_UID": str(OTHER)})


def test_a_command_that_changes_user_is_told_why_it_has_no_regions(tallyho, unprivileged):
    rows = tallyho.stat("-e", "page-faults", "--", *unprivileged.prefix,
                        unprivileged.program("storm"), "threads", 1)
    assert rows[0]["region"] == "(missing)" and "as its user" in rows[0]["reason"]


def with_home(home):
    variables = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    return {**variables, "HOME": str(home)}


def test_root_leaves_the_home_of_sudos_caller_alone(tallyho, home):
    catalog = home / ".local/share/tallyho/catalog"
    catalog.mkdir(parents=True)
    (catalog / "events.json").write_text('[{"EventName": "PLANTED.EVENT", "EventCode": "0x1"}]')
    assert "planted" not in tallyho("list", env=with_home(home)).stdout.lower()
    tallyho("record", "-e", "page-faults", "-c", 1, "--", "true")
    tallyho("report", env=with_home(home))
    assert os.listdir(home) == [".local"]
    assert "sudo -H" in tallyho("report", "--debuginfod", env=with_home(home), status=2).stderr


def build(folder, prelude=""):
    """A program whose function `hidden` takes one page fault, recorded."""
    (folder / "program.c").write_text(f"""{prelude}
        static char pages[1 << 20]; __attribute__((noinline)) static void hidden(void) {{
            pages[1 << 19] = 1; }} int main(void) {{ hidden(); }}""")
    run(need("gcc"), "-g", "-Wl,--build-id", "-o", folder / "program", folder / "program.c")
    return folder / "program"


def record_faults(tallyho, *command):
    tallyho("record", "-e", "page-faults:u", "-c", 1, "--", *command)
    return tallyho("report", "--all").stdout


def test_a_debug_file_must_be_roots_or_the_programs_owners(tallyho, folder):
    program, debug = build(folder), folder / "program.debug"
    run(need("objcopy"), "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    given_away(debug)
    assert "hidden" not in record_faults(tallyho, program)
    given_away(program)
    assert "hidden" in record_faults(tallyho, program)


def test_another_users_program_cannot_name_a_secret_as_its_source(tallyho, folder):
    secret = folder / "secret"
    secret.write_text("the secret\n" * 9)
    secret.chmod(0o600)
    program = build(folder, f'#line 1 "{secret}"')
    record_faults(tallyho, program)
    assert "the secret" in tallyho("report", "--annotate", "hidden").stdout
    given_away(program)
    assert "the secret" not in tallyho("report", "--annotate", "hidden").stdout
