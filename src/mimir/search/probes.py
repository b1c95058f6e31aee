"""The sentences from which `calibration` learns how a model behaves.

A change here moves every vector, so raise `passages.VERSION` and fit the weights again.
"""

# A question, and a note that answers it.
QUESTIONS = [
    ("how long does a login last", "Sessions expire after twelve hours without activity."),
    ("which database do we use", "All records are stored in PostgreSQL 16."),
    ("undo a failed release", "To roll back, redeploy the previous image from the pipeline page."),
    ("why are the tests flaky", "The browser suite fails at random when the runner is short of memory."),
    ("who approves a refund", "Money is returned to a customer only after a manager signs off."),
    ("where are the logs", "Application output is shipped to Loki and kept for two weeks."),
    ("python read a json file", "def load(path): with open(path) as file: return json.load(file)"),
    ("what colour are the buttons", "Primary controls use the brand blue from the design tokens."),
    ("when is the team meeting", "We gather for planning every Monday at ten."),
    ("connection refused error", "The client cannot reach the socket until the daemon has started."),
    ("how do I request a holiday", "Time off is booked in the HR portal two weeks ahead."),
    ("speed up the slow page", "Lazy loading of images halved the time to first paint."),
    ("is user data encrypted", "Personal fields are protected with AES-256 at rest."),
    ("install the dependencies", "Run npm ci in the web folder before the first build."),
    ("lift of a swept wing", "Wind tunnel measurements show how sweep angle changes aerodynamic forces."),
    ("what did she do at the weekend", "Anna: I went hiking with my sister on Saturday!"),
    ("which licence applies", "The source is released under Apache 2.0, and contributors keep their copyright."),
    ("limit on file uploads", "Attachments larger than 25 MB are rejected."),
    ("sort a list by date", "items.sort((a, b) => a.createdAt - b.createdAt)"),
    ("how are invoices numbered", "Each bill gets the year followed by a running counter."),
    ("the printer is jammed", "Open the rear tray and pull the stuck paper out slowly."),
    ("train the classifier", "The model is fitted for ten epochs with a learning rate of 0.001."),
    ("resolve a merge conflict", "Rebase your branch on main and keep both sides of the changelog."),
    ("battery drains quickly", "Polling the GPS in the background uses most of the phone's power."),
]
# The first questions in Chinese, Russian, Arabic and Japanese.
TRANSLATIONS = [
    "登录能保持多久",
    "какую базу данных мы используем",
    "التراجع عن إصدار فاشل",
    "なぜテストが不安定なのですか",
]
# A plain statement, and the same fact told as news.
CHANGES = [
    ("We use Nomad.", "We switched to Nomad."),
    ("The meeting is on Friday.", "The meeting was moved to Friday."),
    ("Records are stored in Oracle.", "Records are now stored in Oracle."),
    ("The limit is 20.", "The limit was raised to 20."),
    ("Invoices come from Xero.", "Xero has replaced the old invoicing."),
    ("Use the side door.", "From now on use the side door instead."),
    ("Pages are written in Vue.", "We migrated the pages to Vue."),
    ("Sam leads the work.", "Sam took over the work last month."),
    ("Reports are automatic.", "Reports have been automatic since October."),
    ("Passwords are optional.", "Passwords are no longer required."),
    ("The price is 5 euros.", "The price changed to 5 euros."),
    ("We run version 3.", "We upgraded to version 3; the previous one is retired."),
    ("Files are kept on the shared drive.", "Files are kept on the shared drive these days."),
    ("The office opens at eight.", "As of this week the office opens at eight."),
    ("The queue holds 50 items.", "We cut the queue down to 50 items."),
    ("Calls go through Twilio.", "We stopped using the old vendor, and calls go through Twilio."),
    ("The parser is in Rust.", "The parser has been rewritten in Rust."),
    ("The guide is on the wiki.", "Update: the guide has a new home on the wiki."),
    ("The job runs hourly.", "Starting today the job runs hourly."),
    ("Write queries with SQLAlchemy.", "The old helpers are deprecated; write queries with SQLAlchemy."),
    ("The service is called Atlas.", "The service was renamed to Atlas."),
    ("Lunch is catered.", "We don't cook any more; lunch is catered."),
    ("Sign-in uses passkeys.", "After the cutover, sign-in uses passkeys."),
    ("Styles are written in Tailwind.", "We dropped Sass in favour of Tailwind."),
    ("The deadline is the tenth.", "The deadline has been postponed to the tenth."),
    ("Docs are built by Sphinx.", "Docs used to be built by hand, but Sphinx does it now."),
    ("The cache is Valkey.", "We adopted Valkey as the new cache last year."),
    ("Expenses are approved by Kim.", "Going forward, expenses are approved by Kim."),
]
