"""Release lists come from where uv would install."""

import pytest


@pytest.mark.parametrize(
    ("name", "text", "variables"),
    [
        ("uv.toml", 'index-url = "{with_password}"', {}),
        ("pyproject.toml", '[tool.uv.pip]\nindex-url = "{with_password}"', {}),
        (
            "uv.toml",
            '[[index]]\nname = "our-mirror"\nurl = "{url}"\ndefault = true',
            {"UV_INDEX_OUR_MIRROR_USERNAME": "me", "UV_INDEX_OUR_MIRROR_PASSWORD": "s3cret"},
        ),
        (".netrc", "machine 127.0.0.1 login me password s3cret", {"UV_INDEX_URL": "{url}", "NETRC": ".netrc"}),
    ],
)
def test_uvs_settings_and_credentials_serve_release_lists_too(user, index, name, text, variables):
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    index.password = "s3cret"
    places = {"url": index.url, "with_password": index.url.replace("://", "://me:s3cret@")}
    user.write(name, text.format(**places))
    user.write("empty.py", "")
    del user.env["UV_DEFAULT_INDEX"], user.env["UV_NO_CONFIG"]
    user.env |= {key: value.format(**places) for key, value in variables.items()}
    user.env |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"), str(user.folder / "none"))
    ran = user("plan", "--json", "empty.py", "--over=lib")
    assert [(row["action"], row["packages"]) for row in ran.cells] == [("run", {"lib": "1.0"}), ("run", {"lib": "2.0"})]
