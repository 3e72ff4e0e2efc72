from tests.entrypoints.test_admin import in_an_empty_folder, site  # noqa: F401
from tests.support.console import signed_in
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
