"""Every limit that can be run into, for docs/limits.md. A name is module:CONSTANT, less `crystalcode.`."""

from importlib import import_module

from crystalcode.xtal import _limits

# For each table, a limit's name, its input, and what happens past it.
AREAS = {
    "input": {
        "run.task:MAX_TASK_BYTES": ("A task on standard input", "Refused"),
        "base.schema_file:MAX_SCHEMA_BYTES": ("An output schema", "Refused"),
        "base.schema_file:MAX_SCHEMA_DEPTH": ("Its nesting", "Refused"),
        "engine.contract.answer:MAX_CORRECTIONS": (
            "Corrections of an answer that does not fit it",
            "The run fails",
        ),
        "engine.contract.answer:MAX_CHECK_SECONDS": (
            "Processor time to check one answer",
            "Counts as not fitting",
        ),
        "bridge.connection:MAX_MESSAGE_BYTES": ("A message from an editor", "Refused"),
        "display.input.decoder:MAX_PASTE_BYTES": ("A paste", "Refused"),
        "terminal.plain.console:MAX_LINE_BYTES": ("A line in plain mode", "The input ends"),
        "display.composer.editor:MAX_BYTES": ("Text from your editor", "Refused"),
        "display.screen.clipboard:MAX_BYTES": ("A copy through the terminal", "Refused"),
        "terminal.screen.clipboard:MAX_READER_SECONDS": ("Reading the clipboard", "Stopped"),
        "engine.completion:MAX_INDEXED_PATHS": ("Paths that `@` completes", "The rest are skipped"),
        "display.composer.draft:MAX_UNDO_STEPS": ("Undo steps of the draft", "The oldest go"),
        "engine.store.prompt_history:MAX_ENTRY_CHARACTERS": ("A message in the prompt history", "Not added"),
        "engine.store.prompt_history:KEPT": ("Messages of one workspace in it", "The oldest go"),
        "engine.store.prompt_history:_MAX_FILE_BYTES": (
            "The file of that history",
            "The oldest entries are skipped",
        ),
        "display.input.decoder:_MAX_SEQUENCE_BYTES": (
            "An escape sequence from the terminal",
            "Cut; the rest of a key's arrives as text",
        ),
        "display.paint.markdown:MAX_NESTING_LEVELS": ("Nesting of Markdown", "Shown as written"),
        "display.paint.highlight:MAX_COLOURED_LINE_CHARACTERS": ("A line of code", "Shown without colour"),
        "display.screen.tty:MAX_COLUMNS": ("Columns of the terminal", "The rest are unused"),
        "display.screen.tty:MAX_LINES": ("Rows of the terminal", "The rest are unused"),
    },
    "files": {
        "base.document:MAX_DOCUMENT_BYTES": (
            "`config.json`, `providers.json` and the like",
            "Refused",
        ),
        "base.disk:LOCK_WAIT_SECONDS": (
            "The wait while another process saves one",
            "The change is not saved",
        ),
        "engine.models.script:MAX_SCRIPT_BYTES": ("A model script", "Refused; a recording ends, with a note"),
        "engine.config.credentials:MAX_KEY_FILE_BYTES": ("A key file", "Cut"),
        "engine.library.instructions:MAX_RULE_CHARACTERS": ("Instruction files", "Cut, with a note"),
        "engine.library.instructions:MAX_IMPORTS": (
            "Files that one of them imports",
            "The rest are skipped, with a note",
        ),
        "engine.library.instructions:MAX_IMPORT_HOPS": (
            "Imports in a chain",
            "The rest are skipped, with a note",
        ),
        "engine.library.sources:MAX_FOLDER_ENTRIES": (
            "Entries in a folder of commands, agents or rules",
            "The rest are skipped, with a note",
        ),
        "engine.library.manifests:MAX_MANIFEST_BYTES": (
            "A prompt, or the manifest of an agent, mode or prompt set",
            "Skipped, with a note",
        ),
        "engine.library.manifests:MAX_TITLE_CHARACTERS": (
            "The name of a prompt set or attachment",
            "Skipped, with a note",
        ),
        "engine.library.manifests:MAX_DESCRIPTION_CHARACTERS": ("Its description", "Skipped, with a note"),
        "engine.library.skills:MAX_SKILL_BYTES": ("A skill's file", "Cut, with the path of the rest"),
        "engine.tools.delegation:_SKILL_CHARACTERS": ("Its text", "Cut, with the path of the rest"),
        "engine.library.front_matter:MAX_FRONT_MATTER_BYTES": ("Its front matter", "Skipped, with a note"),
        "engine.library.skills:MAX_SKILL_DESCRIPTION_CHARACTERS": ("Its description", "Cut"),
        "engine.library.shortcuts:MAX_SHORTCUTS": ("Quick prompts", "The rest are skipped"),
        "engine.library.shortcuts:MAX_SHORTCUT_BYTES": ("One quick prompt", "Refused"),
        "engine.config.rules:MAX_PERMISSION_RULE_CHARACTERS": (
            "A permission rule",
            "Taken as one that cannot be read",
        ),
        "engine.extensions.command_hooks.answers:MAX_HOOK_TEXT_CHARACTERS": (
            "What a command hook says",
            "Cut",
        ),
        "engine.extensions.command_hooks.answers:_KEPT_BYTES": (
            "All that it prints",
            "Cut; JSON then counts as a refusal",
        ),
        "engine.extensions.command_hooks.hooks:MAX_STOP_HOOKS_IN_A_ROW": (
            "Times that a `Stop` hook sends the model back",
            "The turn ends",
        ),
        "engine.work_trees:MAX_NAME_BYTES": ("A work tree's name", "Refused"),
        "engine.workspace.walk:MAX_IGNORE_FILE_BYTES": ("An ignore file", "Cut"),
    },
    "servers": {
        "providers.framing:MAX_LINE_BYTES": ("A line of a stream", "The turn fails"),
        "providers.transport:MAX_RESPONSE_BYTES": ("A response", "The turn fails"),
        "providers.wire:MAX_DEPTH": ("Nesting of JSON", "Refused"),
        "providers.transport:MAX_ERROR_BYTES": ("The body of an error", "Cut"),
        "providers.errors:MAX_MESSAGE_CHARACTERS": ("Its message", "Cut"),
        "providers.transport:CONNECT_SECONDS": ("Connecting, with TLS", "The request fails"),
        "engine.models.retry:MAX_RETRY_AFTER_SECONDS": ("The wait that a server asks for", "The turn fails"),
        "engine.agent.turn_loop:MAX_PAUSES_IN_A_ROW": ("Pauses of the model in a row", "The turn fails"),
        "engine.agent.turn_loop:MAX_REMINDERS_IN_A_ROW": (
            "Asking again after a cut, empty or unreadable reply",
            "The turn stops",
        ),
        "engine.agent.repeats:MAX_REPEATED_CALLS": (
            "The same call with the same result in a row",
            "The turn stops",
        ),
        "engine.config.tool_names:MAX_TOOL_NAME_CHARACTERS": ("The name in a tool call", "Cut"),
    },
    "tools": {
        "engine.tool:MAX_OUTPUT_CHARACTERS": (
            "A result, such as a command's output",
            "Its middle goes to a file",
        ),
        "engine.tool:MAX_WHOLE_CHARACTERS": ("The whole result of a search or an outside tool", "Cut"),
        "engine.store.outputs:MAX_FILE_BYTES": (
            "The file of a command's output",
            "Keeps only the end of the rest",
        ),
        "engine.store.outputs:MAX_FILES": ("Such files, of all sessions", "The oldest go"),
        "engine.store.outputs:MAX_TOTAL_BYTES": ("Their size", "The oldest go"),
        "engine.store.outputs:MAX_AGE_SECONDS": ("The age of one", "Removed"),
        "engine.shell.processes:MAX_TYPED_LINE_BYTES": (
            "A line typed to a program that reads whole lines",
            "Refused",
        ),
        "engine.shell.waiting:MAX_ANSWER_SECONDS": ("The wait for its answer", "Gives what has come"),
        "engine.agent.mentions:MAX_MENTIONS": (
            "Paths attached with `@`",
            "The rest are skipped, with a note",
        ),
        "engine.agent.mentions:_MOST_LOOKED_AT": ("Words with `@` in a message", "The rest attach nothing"),
        "engine.workspace.fence:MAX_PATH_CHARACTERS": ("A path", "Refused"),
        "engine.shell.line:MAX_CHARACTERS": (
            "A command that runs without asking because it is harmless",
            "Needs approval",
        ),
        "engine.shell.operands:_MAX_MATCHES": ("Matches of a glob in it", "Needs approval"),
        "engine.shell.operands:_MAX_FOLDERS": (
            "Folders that it may run in, through `cd`",
            "Needs approval",
        ),
        "engine.shell.loose_line:_DEEPEST": (
            "Shells within shells, for a `deny` or `ask` rule",
            "The line is refused",
        ),
        "engine.shell.loose_line:_MOST_WRAPPED_WORDS": (
            "Words from `env` or the like to its program, for such a rule",
            "The line is refused",
        ),
        "engine.shell.ruled_lines:_MOST_MATCHES": (
            "Matches of a glob, for such a rule",
            "The line is refused",
        ),
        "engine.shell.ruled_lines:_MOST_FOLDERS": (
            "Folders entered, for such a rule",
            "The line is refused",
        ),
        "engine.tools.read:MAX_READ_LINES": ("Lines of one `read`", "Cut, with the next offset"),
        "engine.tools.read:MAX_READ_CHARACTERS": ("Text of one `read`", "Cut"),
        "engine.workspace.notebooks:MAX_NOTEBOOK_BYTES": ("A notebook", "Read as plain text"),
        "engine.tools.edit:MAX_WRITE_BYTES": ("The contents of a `write`", "Refused"),
        "engine.editing.changes:MAX_EDIT_BYTES": ("A file to edit", "Refused"),
        "engine.editing.replacing:MAX_REPLACEMENTS": ("Replacements in one `edit`", "Refused"),
        "engine.workspace.diffs:MAX_DIFF_LINES": ("Lines of a diff that is shown", "Cut"),
        "engine.workspace.diffs:MAX_DIFF_LINE_CHARACTERS": ("One of those lines", "Cut"),
        "engine.store.media:MAX_IMAGE_BYTES": ("An image", "Refused"),
        "providers.images:MAX_CLAUDE_IMAGE_BYTES": ("An image for Claude", "Refused"),
        "providers.images:MAX_CLAUDE_SIDE_PIXELS": ("Pixels of one side of it", "Refused"),
        "engine.tools.listing:MAX_LISTED_ENTRIES": ("Entries of a listing", "Cut"),
        "engine.tools.listing:MAX_TREE_LEVELS": ("Depth of a `tree`", "Lowered to it"),
        "engine.tools.listing:MAX_TREE_FILES": ("Files of each folder in it", "Cut"),
        "engine.workspace.globs:MAX_GLOB_CHARACTERS": (
            "A glob, also in a rule",
            "Refused; in a .gitignore, the line is skipped",
        ),
        "engine.workspace.globs:MAX_GLOB_ALTERNATIVES": ("Its alternatives", "Refused"),
        "engine.workspace.globs:MAX_GLOB_DEEP_STARS": ("Its `**` parts", "Refused"),
        "engine.workspace.search.scan:MAX_FILE_BYTES": ("A text file to search", "Left out, and named"),
        "engine.workspace.search.scan:MAX_FILE_SECONDS": ("A pattern's time on 8 MiB of a file", "Stopped"),
        "engine.workspace.search.scan:MAX_LINE_CHARACTERS": ("A matching line", "Cut"),
        "engine.tools.finding:MAX_GREP_MATCHES": ("`limit` of `grep`", "Lowered to it"),
        "engine.tools.finding:MAX_GREP_CONTEXT_LINES": ("`context` of `grep`", "Lowered to it"),
        "engine.tools.finding:MAX_SEARCH_FILES": ("`limit` of `search`", "Lowered to it"),
        "engine.running.tasks:MAX_RUNNING_TASKS": ("Running background tasks", "Refused"),
        "engine.running.tasks:MAX_FINISHED_TASKS": ("Finished ones", "The oldest go"),
        "engine.shell.output:MAX_LOG_BYTES": ("The output of one", "The oldest goes"),
        "engine.tools.planning:MAX_TODOS": ("Todos", "Refused"),
        "engine.tools.planning:MAX_TODO_CHARACTERS": ("One todo", "Refused"),
        "engine.web.addresses:MAX_URL_CHARACTERS": ("A URL for `webfetch`", "Refused"),
        "engine.web.fetching:MAX_REDIRECTS": ("Its redirects", "The call fails"),
        "engine.web.fetching:MAX_FETCH_SECONDS": ("Its requests together", "The call fails"),
        "engine.web.download:MAX_PAGE_BYTES": ("The page, unpacked", "Cut, with a note"),
        "engine.web.fetching:MAX_TEXT_CHARACTERS": ("Its text", "Cut, with a note"),
        "engine.web.markdown:_MAX_OPEN_ELEMENTS": ("HTML elements open at once", "Cut, with a note"),
        "engine.web.visible_html:_MAX_TAG_CHARACTERS": ("An HTML tag", "Loses its attributes"),
        "engine.web.markdown:_MAX_LINK_CHARACTERS": ("The address of a link", "Only its text is kept"),
        "engine.web.markdown:_MAX_SPANNED_COLUMNS": ("The last column that a cell can span", "It ends there"),
        "engine.web.markdown:_MAX_INDENT_LEVELS": ("Nesting of lists and quotations", "Indented no further"),
        "query._limits:FILE_BYTES": ("A file for `query`", "Refused"),
        "query._limits:DEPTH": ("Its nesting", "Refused"),
        "query._limits:RESULT_CHARACTERS": ("The result of `query`", "Cut"),
        "query._limits:SCALAR_CHARACTERS": ("One value in it", "Cut"),
    },
    "extensions": {
        "engine.library.manifests:MAX_EXTENSION_BYTES": (
            "The manifest of a tool set or plugin",
            "Skipped, with a note",
        ),
        "engine.extensions.tool_sets.loading:LOAD_SECONDS": ("Loading a tool set", "Skipped, with a note"),
        "engine.extensions.tool_sets.programs:MAX_CONTENT_BYTES": (
            "What an exec tool prints as `content`",
            "Refused",
        ),
        "engine.extensions.python_tools:CLASSIFY_SECONDS": (
            "Classifying a call",
            "Its calls count as privileged until a reload",
        ),
        "engine.outside_tools:MAX_IMAGES": ("Images in a result", "Refused"),
        "engine.extensions.python_runner:MAX_LOG_BYTES": (
            "The log of what extensions print",
            "Starts afresh",
        ),
        "engine.extensions.plugins.status_fields:MAX_CHARACTERS": ("A plugin's status field", "Cut"),
        "engine.extensions.plugins.hooks:MAX_SENT_BACK": (
            "Times that a plugin sends the model back",
            "The turn ends",
        ),
        "engine.extensions.plugins.hooks:_ENDING_SECONDS": ("`on_session_ended`", "No longer waited for"),
        "engine.extensions.plugins.plugin:_MAX_NOTES": ("Notes about one plugin", "The rest are not shown"),
        "engine.mcp.servers:MAX_BYTES": ("`mcp.json` or a `server.json`", "Skipped, with a note"),
        "engine.config.tool_names:MAX_SERVER_NAME_CHARACTERS": (
            "An MCP server's name",
            "Cut, and ended with a checksum",
        ),
        "engine.mcp.connections:CONNECT_SECONDS": ("Connecting to it", "Skipped, with a note"),
        "engine.mcp.connections:LIST_SECONDS": ("Listing its tools, or its prompts", "Skipped, with a note"),
        "engine.mcp.messages:MAX_MESSAGE_BYTES": ("A message from it", "Refused"),
        "engine.mcp.connections:MAX_RESTARTS": ("Its restarts in ten minutes", "It stays down, with a note"),
        "engine.mcp.lookup:MAX_NAMES_BYTES": (
            "The names of many tools in a request",
            "The rest are looked up",
        ),
        "engine.mcp.connections:MAX_ENTRIES": ("Its tools, or its prompts", "The rest are skipped"),
        "engine.mcp.server_tools:MAX_DESCRIPTION_CHARACTERS": ("A tool's description", "Cut"),
        "engine.mcp.server_tools:MAX_RESOURCES": ("Resources listed", "Cut"),
        "engine.mcp.elicitation:MAX_FIELDS": ("Fields of a form that it sends", "Declined"),
        "engine.mcp.elicitation:MAX_TRIES": ("Your tries to fill one in", "Declined"),
        "engine.mcp.stateless:MAX_INPUT_ROUNDS": ("Its requests for input in one call", "The call fails"),
        "engine.mcp.connections:_MAX_NOTES": ("Notes about it", "The rest are not shown"),
        "engine.mcp.stdio:_MAX_UNSENT_MESSAGES": (
            "Messages that it has not read, on stdio",
            "Calls fail, and replies are dropped",
        ),
        "engine.mcp.web:_MAX_JOBS": (
            "Open HTTP requests to it, replies to its own included",
            "Calls fail, and replies are dropped",
        ),
        "engine.mcp.web:_MAX_REDIRECTS": (
            "Addresses in a chain of its redirects, the first included",
            "The request fails",
        ),
        "engine.mcp.streamable:_MAX_FAILED_RESUMES": (
            "Failed tries in a row to resume its stream",
            "The call fails",
        ),
        "engine.mcp.oauth.browser:MAX_SIGN_IN_SECONDS": ("Signing in to it, in the browser", "Given up"),
        "engine.mcp.oauth.guard:MAX_REQUEST_SECONDS": ("One OAuth request", "The request fails"),
        "engine.mcp.oauth.guard:MAX_REPLY_BYTES": ("Its reply, unpacked", "Refused"),
        "engine.mcp.oauth.guard:_MAX_REDIRECTS": (
            "Addresses in a chain of redirects to OAuth metadata, the first included",
            "The sign-in fails",
        ),
        "engine.mcp.oauth.store:MAX_WAIT_SECONDS": (
            "The wait while another process renews a sign-in",
            "The renewal, sign-in or sign-out fails",
        ),
    },
    "sessions": {
        "engine.store.reading:MAX_READ_BYTES": ("A session since its last compaction", "Refused"),
        "engine.store.log_reader:MAX_RECORD_BYTES": ("One record of a session", "Skipped, with a note"),
        "engine.store.copies:MAX_ORIGINAL_BYTES": ("A session of the .NET product", "Refused"),
        "terminal.attach.registry:_PARKED_SECONDS": (
            "A detached session that has exited",
            "Leaves the list of `attach`",
        ),
        "engine.compaction.summary:_MAX_SUMMARY_TOKENS": (
            "Tokens asked for in a summary",
            "Compaction fails, and nothing is replaced",
        ),
        "engine.undo.look:MAX_FILE_BYTES": ("A file that a command changes", "Undo holds no copy of it"),
        "engine.undo.coverage:MAX_IGNORED_FILE_BYTES": ("An ignored one", "Undo holds no copy of it"),
        "engine.undo.coverage:MAX_IGNORED_ENTRIES": ("Ignored files in one place", "Undo holds no copies"),
        "engine.undo.look:MAX_ENTRIES": ("Files in the workspace", "Undo does not cover commands"),
        "engine.undo.baseline:MAX_HELD_BYTES": ("Their contents", "Undo does not cover commands"),
        "engine.undo.look:MAX_WALK_SECONDS": ("Listing them", "Undo does not cover commands"),
        "engine.undo.merge:MAX_MERGED_BYTES": ("A file that you changed too", "Left alone, not merged"),
        "engine.undo.merge:_MOST_PAIRS": (
            "Pairs of equal lines between its changes",
            "Left alone, not merged",
        ),
        "engine.undo.store:MAX_TURNS": ("Turns in a session's undo history", "The oldest go"),
        "engine.undo.store:MAX_BYTES": ("Its size", "The oldest turns go"),
        "engine.undo.upkeep:MAX_TOTAL_BYTES": ("All undo histories", "The oldest go"),
        "engine.undo.upkeep:MAX_IDLE_SECONDS": ("An unused history", "Removed"),
        "engine.workspace.backups:KEPT_DAYS": ("Copies of files that undo or the sandbox removed", "Removed"),
        "engine.undo.patches:MAX_FILES": ("Files in a diff of turns", "Cut"),
        "engine.undo.patches:_MAX_SHOWN_BYTES": ("One of those files", "Named, without its lines"),
        "engine.shell.sandbox.survey:MAX_FOLDERS": (
            "Folders of a tree watched for files that run code",
            "The farthest are not watched",
        ),
    },
    "xtal": {
        "xtal._text:MAX_LINE_CHARACTERS": ("A line of a file", "Refused"),
        "xtal._cif:MAX_VALUE_CHARACTERS": ("A CIF value", "Refused"),
        "xtal._cif:MAX_LISTED_OPERATIONS": ("Listed symmetry operations", "Refused"),
        "xtal._groups:MAX_OPERATIONS": ("The group that they generate", "Refused"),
        "xtal._atom_lists:MAX_XYZ_COLUMNS": ("Columns of an XYZ file", "Refused"),
        "xtal._atom_lists:MAX_COORDINATE": ("A coordinate, in Å", "Refused"),
        "xtal._deposited:MAX_MAGNITUDE": ("A fractional coordinate or a charge", "Refused"),
        "xtal._deposited:MAX_OCCUPANCY": ("An occupancy", "Refused"),
        "xtal._deposited:MAX_DISPLACEMENT": ("A displacement parameter, in Å²", "Skipped, with a warning"),
        "xtal._structure:LONGEST_EDGE": ("A cell edge, in Å", "Refused"),
        "xtal._deposited:MAX_TITLE_CHARACTERS": ("A title", "Cut"),
        "xtal._pxrd:MAX_LISTED_REFLECTIONS": ("Reflections that `pxrd` lists", "Cut"),
        "xtal._pxrd:MAX_POINTS": ("Points of its curve", "Thinned"),
        "xtal._open_documents:MAX_STEPS": ("Undo steps of a document", "The oldest go"),
        "xtal._open_documents:MAX_REMEMBERED_ATOMS": ("Atoms in all undo steps", "The oldest steps go"),
        "xtal._tool_set:MAX_CONVERSATIONS": ("Conversations with open documents", "The oldest is forgotten"),
        "xtal._wire:MAX_JSON_MARKS": ("Commas and brackets in a script or message", "Refused"),
        "xtal._mcp:MAX_LINE_BYTES": ("A message to the MCP server", "Refused"),
    },
}
AREAS["xtal_sizes"] = {
    f"xtal._limits:{name}": (size.what[0].upper() + size.what[1:], "Refused")
    for name, size in vars(_limits).items()
    if isinstance(size, _limits.Size)
}
NAMES = [name for rows in AREAS.values() for name in rows]

# Constants that are named like a limit and have no row, or the modules of several, by the reason.
UNLISTED = {
    "The range of a setting or a field, which its error states": """
        engine.config.catalog engine.config.setting engine.config.settings base.values
        engine.models.script:MAX_DELAY_SECONDS engine.models.script:MAX_WORD_SECONDS
        engine.extensions.plugins.contributions engine.extensions.plugins.protocols
    """,
    "Shortens a label, a quotation or a list of hints": """
        display.composer.picker:MAX_SHOWN_CHARACTERS display.composer.history:MAX_ENTRIES
        engine.agent.children:MAX_LABEL_CHARACTERS engine.mcp.elicitation:MAX_TEXT_CHARACTERS
        engine.extensions.plugins.plugin:MAX_PLUGIN_NAME_CHARACTERS
        engine.extensions.plugins.status_fields:MAX_DESCRIPTION_CHARACTERS
        engine.mcp.quoting:MAX_QUOTE_CHARACTERS engine.tools.delegation:MAX_SKILL_FILES_NAMED
        engine.completion:MAX_COMPLETED_CHARACTERS engine.agent.side_question:MAX_REMEMBERED_QUESTIONS
        engine.contract.answer:_MAX_MISFITS_NAMED engine.workspace.path_index engine.completion:_MAX_OFFERED
        terminal.screen.composer terminal.screen.feed
        terminal.screen.overlays.overlay engine.undo.store:_MOST_NAMES
        engine.agent.overview:_MOST_ENTRIES engine.workspace.omissions engine.shell.sandbox.refusals
        cli.foreign_checkup xtal._cleaning:_MOST_NAMED cli.help:MOST_USED
    """,
    "Bounds a step inside the program": """
        display.composer.draft:MAX_FOLDS display.composer.draft:MAX_UNFOLDED_CHARACTERS
        engine.mcp.streamable:MAX_RETRY_SECONDS engine.models.selector:MAX_RESERVE_TOKENS
        engine.shell.sandbox.protected_files:MAX_FILE_BYTES engine.store.header:MAX_BYTES
        engine.undo.content:MAX_EDITED_BYTES providers.salvage:MAX_UNDECIDED_CHARACTERS
        terminal.attach.attach_socket xtal._groups:MAX_ROTATION_ENTRY xtal._matching xtal._rings:MAX_KEY
        xtal._disorder:_MOST_RETRIES xtal._uff._node_damage:_MOST_LIGANDS
        display.composer.draft:_MAX_GRAPHEME_CHARACTERS display.paint.stream:_MAX_BLOCK_LINES
        display.paint.stream:_MAX_BLOCK_CHARACTERS display.paint.text:_MAX_CHARACTERS_PER_COLUMN
        display.paint.widgets:_MAX_PIECE_CHARACTERS display.paint.widgets:_MAX_PIECE_LINES
        display.screen.pacing:_MAX_UNANSWERED_QUERIES engine.mcp.streamable:_MAX_LINGERING
        engine.mcp.streamable:_MAX_DOUBLINGS engine.mcp.web:_MAX_IDLE_LINKS
        engine.library.instructions:_MAX_FILE_BYTES engine.shell.sandbox.guard:_MAX_PASSES
        base.repository:_MAX_INDEX_BYTES engine.workspace.search.prefilter:_MAX_COUNT
        engine.workspace.search.prefilter:_MAX_MEMBERS base.record:_MAX_FIELDS cli.attach:_MAX_ANSWER_BYTES
        terminal.plain.prompts:_MAX_NUMBER_DIGITS
        engine.agent.turn_loop:MAX_READS_AT_ONCE engine.agent.overview:MAX_WAIT_SECONDS engine.editing.syntax
        engine.workspace.git_config:_MAX_INCLUDES display.paint.rows:MAX_ADDRESS_BYTES
        terminal.attach.descendants engine.compaction.compact engine.agent.slips.other_agents
        engine.workspace.fence:_MOST_OTHER_HOMES engine.shell.terminal_text engine.shell.sandbox.channel
        engine.pursuit.model_checker engine.commands.compacting xtal._nodes:_MOST_ARRANGEMENTS
        display.paint.diff display.paint.differences
    """,
    "A fact of chemistry, or the size of a numerical step": """
        xtal._disorder:_MOST_BONDS xtal._disorder:_MOST_HYDROGEN_PLACES xtal._valence:LONGEST_TO_HYDROGEN
        xtal._diagnostics:_MOST_BONDS xtal._uff._relax:LONGEST_STEP
    """,
}


def value(name):
    module, constant = name.split(":")
    found = getattr(
        import_module(module if module.startswith("display.") else f"crystalcode.{module}"), constant
    )
    return found.refuse if isinstance(found, _limits.Size) else found


def _spelled(name):
    units = {
        "BYTES": [(1 << 30, "GiB"), (1 << 20, "MiB"), (10**6, "MB"), (1 << 10, "KiB"), (1, "bytes")],
        "SECONDS": [(86_400, "days"), (1, "s")],
        "DAYS": [(1, "days")],
        "CHARACTERS": [(1, "characters")],
        "DEPTH": [(1, "levels")],
        "LEVELS": [(1, "levels")],
    }
    amount = int(value(name))
    if not name.startswith("xtal._limits:"):
        for size, unit in units.get(name.replace(":", "_").rpartition("_")[2], ()):
            if amount % size == 0:
                return f"{amount // size:,} {unit}"
    return f"{amount:,}"


def tables():
    return {
        f"limits_{area}": [
            ("Input", "Limit", "Past it"),
            *((what, _spelled(name), outcome) for name, (what, outcome) in rows.items()),
        ]
        for area, rows in AREAS.items()
    }
