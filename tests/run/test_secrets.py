import socket
import zipfile

TOKEN, PASSWORD, USER = "tok-5be1c0ffee11", "pw-90210cafe", "marisol"


def test_a_case_gets_settings_but_no_token_unless_it_is_passed(user):
    passing = {
        "HF_HOME": "/models",
        "https_proxy": "http://127.0.0.1:9",
        "SSL_CERT_DIR": "/",
        "CUDA_LAUNCH_BLOCKING": "1",
    }
    held_back = dict.fromkeys(("HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "DATABASE_URL", "MINE"), TOKEN)
    user.env |= passing | held_back
    user.write(
        "looks.py",
        f"""
        import os, sys
        assert {passing!r}.items() <= dict(os.environ).items()
        assert [name for name in {list(held_back)!r} if name in os.environ] == sys.argv[1:]
        assert not any(name.startswith("UV_") and "INDEX" in name for name in os.environ)
        """,
    )
    assert user.run("looks.py").verdicts() == {"looks.py": "pass"}
    assert user.run("looks.py", "--pass-env", "HF_TOKEN", "--", "HF_TOKEN").verdicts() == {"looks.py": "pass"}


def test_nothing_private_reaches_results_output_bundles_or_the_site(user, index, tmp_path):
    index.add("lib", "1.0")
    index.add("lib", "2.0", requires=["missing"])
    index.password = PASSWORD
    address = index.url.replace("://", f"://{USER}:{PASSWORD}@")
    user.env |= {"UV_DEFAULT_INDEX": address, "HF_TOKEN": TOKEN, "HOME": str(tmp_path), "LOGNAME": USER}
    user.write(
        "test_tells.py",
        f"""
        import getpass, os, socket, lib
        SAID = " ".join([os.environ["HF_TOKEN"], getpass.getuser(), socket.gethostname(), lib.__file__, __file__])
        def test_raises(): raise ValueError(SAID + " {address}")
        def test_compares(): assert os.environ["HF_TOKEN"] == os.path.expanduser("~")
        def test_crashes(): print(SAID); os._exit(1)
        """,
    )
    plan = ("test_tells.py", "--over", "lib", "--pass-env", "HF_TOKEN", "--results", "made/results")
    ran = user.run(*plan)
    assert sorted(cell["verdict"] for cell in ran.cells) == ["crashed", "failed", "failed", "uninstallable"]
    assert user("report", "--format", "html", "--results", "made/results", "--output", "made/site").code == 0
    assert user("bundle", *plan[:3], "--no-harness", "--output", "made/bundle").code == 0
    files = [path for path in (user.folder / "made").rglob("*") if path.is_file() and not zipfile.is_zipfile(path)]
    host = [name for name in [socket.gethostname()] if len(name) > 5 and name != "localhost"]
    for text in (ran.out, ran.err, *(path.read_text("utf-8") for path in files)):
        assert [word for word in (TOKEN, PASSWORD, USER, str(tmp_path), index.root, *host) if word in text] == []
