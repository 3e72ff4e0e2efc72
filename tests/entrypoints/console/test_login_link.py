from tests.entrypoints.test_admin import in_an_empty_folder, site  # noqa: F401
from tests.support.console import Tab, login_link, signed_in
from tests.support.world import MINUTE


def test_it_prints_a_link_that_signs_in(site):  # noqa: F811
    site.admin("member create ada")
    link = site.admin("login-link --member ADA")
    assert link["expires_at"] == site.at(15 * MINUTE)
    assert "ada Sign out" in signed_in(site, token=link["url"]).get("/").text

    [url] = site.invoke("admin login-link --operator").stdout.splitlines()
    assert "Operator Sign out" in signed_in(site, token=url).get("/").text


def test_it_needs_the_operator_or_one_member_in_good_standing(site):  # noqa: F811
    site.admin("member create ada")
    site.admin("member revoke ada")
    assert "either --member or --operator" in site.refused("login-link")
    assert "either --member or --operator" in site.refused("login-link --member ada --operator")
    assert "Did you mean 'ada'" in site.refused("login-link --member adda")
    assert "revoked" in site.refused("login-link --member ada")


def test_sign_out_ends_one_persons_sessions_and_links(site):  # noqa: F811
    def sign_in(whose):
        return signed_in(site, token=site.admin(f"login-link {whose}")["url"])

    def still_in():
        return [tab.get("/preview", follow=False).status == 200 for tab in tabs]

    site.admin("member create ada")
    site.admin("member create bob")
    tabs = [
        sign_in(whose) for whose in ("--operator", "--operator", "--member ada", "--member bob")
    ]
    tabs.append(signed_in(site, token=site.job().token))
    unused, bobs = login_link(site.engine), site.admin("login-link --member bob")["url"]
    assert "either --member or --operator" in site.refused("sign-out")

    assert site.admin("sign-out --operator") == {"sessions_ended": 2, "links_voided": 1}
    assert still_in() == [False, False, True, True, True]
    assert Tab(site).post("/sign-in", {"token": unused}).status == 403
    assert site.admin("sign-out --member ADA") == {"sessions_ended": 1, "links_voided": 0}
    tabs += [sign_in("--operator"), signed_in(site, token=bobs)]
    assert still_in() == [False, False, False, True, True, True, True]
