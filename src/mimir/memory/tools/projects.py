"""project_list, and project_info, which tells the command line who is calling and where."""

from mimir.access import roles
from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.memory.context import Call
from mimir.memory.tools.registry import tool


@tool("project_list", "reads", "List the projects you may use.")
def project_list(call: Call, wanted: arguments.ProjectList) -> results.Projects:
    with call.read() as connection:
        every = roles.every(connection, call.caller)
    rest = sorted((each for each in every if each.name > (wanted.cursor or "")), key=lambda each: each.name)
    usable = [shown for each in rest if (shown := _shown(each))]
    page = results.Projects(projects=usable[: wanted.limit])
    if len(usable) > wanted.limit:
        page.next_cursor, page.hint = page.projects[-1].name, "There is more: pass `next_cursor` as `cursor`."
    return page


@tool("project_info", "reads")
def project_info(call: Call, wanted: arguments.Scoped) -> results.ProjectInfo:
    with call.read() as connection:
        project = call.project(connection, wanted) if wanted.project or wanted.repo else None
        return results.ProjectInfo(
            user=call.caller.user,
            read_only=call.caller.read_only,
            project=_shown(project) if project else None,
            owners=roles.owners(connection, project.id) if project else [],
        )


def _shown(project: Project) -> results.Project | None:
    if not project.role:
        return None
    return results.Project(name=project.name, repo=project.repo, role=project.role, memory_count=project.memory_count)
