import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.wire.templates import check_names, fill


@pytest.mark.parametrize(
    "text",
    [
        *(
            "{{.Names}}",
            "table {{ .ID }}\t{{json .}}",
            '{{index .Labels "job"}}',
            "{{}}",
            "{{1,2}}",
        ),
        '{{range .items}}{{if .ok}}{{.name}}{{else}}-{{end}}{{"\\n"}}{{- end}}',
        "{{print $1}}",
    ],
)
def test_another_programs_template_stays_as_it_is(text):
    check_names(text, "command")
    assert fill(text + "{{ prompt }}", str.upper) == text + "PROMPT"


@pytest.mark.parametrize(
    "name", ["promt", "Prompt", "delivery-id", "scheduled at", "paylod.a", "prompt | upper"]
)
def test_a_mistyped_name_is_refused(name):
    with pytest.raises(Refusal, match="unknown name"):
        check_names("{{" + name + "}}", "command")
