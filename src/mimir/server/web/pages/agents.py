"""How to connect each coding agent to this server."""

from starlette.responses import Response

from mimir.contract.agents import AGENTS
from mimir.contract.agents.snippets import connect_line, instruction_text, manual_config
from mimir.contract.errors import NotFound
from mimir.server.web.page import Page, Visit


def agents(visit: Visit) -> Response:
    return visit.render("agents.html", agents=AGENTS.values())


def agent(visit: Visit) -> Response:
    if not (chosen := AGENTS.get(visit.params["agent"])):
        raise NotFound(f"There is no page for that agent. There are: {', '.join(AGENTS)}.")
    projects = {
        each.name: each for each in visit.services.projects.all(visit.caller) if each.role and not each.is_private
    }
    project = projects.get(visit.query.text("project"))
    repo, name = (project.repo, None if project.repo else project.name) if project else (None, None)
    return visit.render(
        "agent.html",
        agents=AGENTS.values(),
        agent=chosen,
        projects={name: name for name in projects},
        project=project,
        line=connect_line(chosen, visit.origin),
        config=manual_config(chosen, visit.origin, repo, name),
        instructions=instruction_text(repo, name),
    )


PAGES = [Page("GET", "/agents", agents, "user"), Page("GET", "/agents/{agent}", agent, "user")]
