"""Secrets of many forms, generated at run time. Nothing here is a real one.

A form is text in which «…» marks the secret, and `{a32}` stands for 32 random characters of the alphabet `a`.
"""

import re
import string

ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALNUM,
    "b": ALNUM + "+/",
    "u": ALNUM + "-_",
    "h": "0123456789abcdef",
    "d": string.digits,
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + "234567",
    "p": ALNUM + "!#%*+@^_-",
}
UUID = "{h8}-{h4}-4{h3}-a{h3}-{h12}"


def make(form, random):
    """Gives the text, and what it should be once masked."""
    text = re.sub(r"\{([a-zU])(\d+)\}", lambda m: "".join(random.choices(ALPHABETS[m[1]], k=int(m[2]))), form)
    return re.sub("[«»]", "", text), re.sub("«[^»]*»", "[REDACTED]", text)


TOKENS = """
mimir_{u43} sk-{a48} sk-proj-{u120} sk-ant-api03-{u93}AA sk-or-v1-{h64} sk-{h32} sk_live_{a24} rk_live_{a99}
whsec_{a32} AIza{u35} GOCSPX-{u28} ya29.{u120} 1//0{u100} AKIA{U16} ghp_{a36} gho_{a36} ghs_{a36} github_pat_{a22}_{a59}
glpat-{u20} glrt-{u20} gldt-{u20} glptt-{h40} GR1348941{u20} glrt-t1_{u40}.{l9} xoxb-{d12}-{d13}-{a24}
xoxp-{d12}-{d12}-{d13}-{h32} xapp-1-A{U10}-{d13}-{h64} hf_{a34} gsk_{a52} xai-{a80} pplx-{a48} r8_{a37} nvapi-{u64}
npm_{a36} pypi-AgEIcHlwaS5vcmc{u100} SG.{u22}.{u43} fw_{a24} dapi{h32} dckr_pat_{u27} dop_v1_{h64} lin_api_{a40}
hvs.{u95} hvs.{a24} hvb.{u140} sbp_{h40} sb_secret_{u22}_{u8} AGE-SECRET-KEY-1{U58} shpat_{h32} sntryu_{h64}
glsa_{a32}_{h8} PMAK-{h24}-{h34} pul-{h40} dp.pt.{a43} dp.st.prd.{a43} ATATT3{u180}={h8} ntn_{d11}{a35} NRAK-{U27}
tskey-auth-{a12}-{a32} pscale_pw_{u43} sha256~{u43} {a14}.atlasv1.{a67} {a3}8Q~{u33}a {d10}:AA{u33} {h32}-us14
SK{h32} xkeysib-{h64}-{a16} pat{a14}.{h64} eyJ{a33}.eyJ{u60}.{u43} ghp\\_{a36} github\\_pat\\_{a22}\\_{a59}
""".split()  # noqa: SIM905

IN_CONTEXT = [
    "Authorization: Bearer «{a40}»",
    'curl -H "Authorization: Bearer «{u32}»" https://api.acme.io',
    "authorization: Basic «{b30}==»",
    "Authorization: Token «{h40}»",
    '{"Authorization": "Bearer «{h64}»"}',
    "X-API-Key: «{a32}»",
    "x-auth-token: «{h32}»",
    "PRIVATE-TOKEN: «{u20}»",
    "Ocp-Apim-Subscription-Key: «{h32}»",
    "Cookie: theme=dark; sessionid=«{l32}»; lang=en",
    "DB_PASSWORD=«{a16}»",
    "DB_PASSWORD=«{p20}»",
    "DB_PASSWORD=«Summer2024!»",
    "ADMIN_PASSWORD=«correct-horse-battery-staple»",
    "export PGPASSWORD='«{p14}»'",
    "SMTP_PASS=«{a12}»",
    "CLIENT_SECRET=«{u40}»",
    "DEPLOY_TOKEN=«{h40}»",
    "SECRET_KEY_BASE=«{h128}»",
    "APP_KEY=base64:«{b43}=»",
    "MISTRAL_API_KEY=«{a32}»",
    "API_KEY=«{a8}-{a8}_{a12}»",
    f"API_KEY=«{UUID}»",
    "AWS\\_SECRET\\_ACCESS\\_KEY=«{b40}»",
    "aws_secret_access_key = «{b40}»",
    "The AWS secret key is `«{b40}»`.",
    "| AWS secret access key | «{b40}» |",
    "| Env | Secret key |\n|---|---|\n| prod | `«{b40}»` |",
    "| Host | User | Password |\n|---|---|---|\n| db1 | app | «{p14}» |",
    "secretAccessKey: '«{b40}»',",
    "aws configure set aws_secret_access_key «{b40}»",
    "deploy,«AKIA{U16}»,«{b40}»",
    "jdbc:postgresql://db:5432/shop?user=app&password=«{a16}»&ssl=true",
    "jdbc:sqlserver://db;user=sa;password=«{p16}»;encrypt=true",
    "jdbc:oracle:thin:app/«{a14}»@db:1521/shop",
    "host=db user=app password=«{p16}» sslmode=require",
    "Server=db;User Id=sa;Password=«{p16}»;Initial Catalog=shop;",
    "Driver={ODBC};Uid=sa;Pwd=«{a14}»;",
    "AccountName=acme;AccountKey=«{b86}==»;EndpointSuffix=core.windows.net",
    "https://acme.blob.core.windows.net/c?sv=2024&sig=«{a43}%3D»&sp=r",
    "postgres://app:«{a8}/{a8}»@db/shop",
    "postgres://app:«{a8}#{a6}»@db/shop",
    "postgres://first.last:«{a6}/{a9}»@db/shop",
    "smtp://ann@acme.io:«{a7}/{a9}»@mail.acme.io:587",
    "redis://:«{a20}»@cache:6379",
    "https://«{h40}»@git.acme.io/shop.git",
    "app:«{a16}»@tcp(db:3306)/shop",
    "https://api.acme.io/v1?api_key=«{a32}»&page=2",
    "https://hooks.slack.com/services/T{U8}/B{U10}/«{a24}»",
    "https://discord.com/api/webhooks/{d18}/«{u68}»",
    "\x1b[32m«ghp_{a36}»\x1b[0m",
    "\\u001b[1;31m«ghp_{a36}»\\u001b[0m",
    "token: \x1b[1m«{a32}»\x1b[0m",
    '{"client_secret": "«{u32}»", "scope": "read"}',
    '{\\"password\\":\\"«{a14}»\\"}',
    "  password: «{p16}»\n  host: db",
    "- name: API_TOKEN\n  value: «{a32}»",
    "client-key-data: «{b200}»",
    "<password>«{a16}»</password>",
    '<add key="ApiKey" value="«{h32}»" />',
    "define('DB_PASSWORD', '«{p16}»');",
    'const apiKey: string = "«{a32}»";',
    'config.setPassword("«{p14}»");',
    "//registry.acme.io/:_authToken=«{u36}»",
    "machine git.acme.io login ann password «{a20}»",
    "ENV API_TOKEN «{a32}»",
    "tool sync --token «{h32}» --verbose",
    "tool --password=«{a14}»",
    "curl -u ann:«{a16}» https://acme.io",
    "mysql -u root -p«{a14}» shop",
    "docker login -u ann -p «{a20}» registry.acme.io",
    "redis-cli -h cache -a «{a24}» ping",
    "CREATE USER app WITH PASSWORD '«{p14}»';",
    "CREATE USER app IDENTIFIED BY '«{p14}»';",
    "The staging password is «hunter2».",
    "The API key for the billing sandbox is «{a32}».",
    "**Password:** `«{p14}»`",
    "数据库密码：«{a14}»，请勿外传",
    "«-----BEGIN OPENSSH PRIVATE" + " KEY-----\n{b70}\n{b70}\n{b20}==\n-----END OPENSSH PRIVATE KEY-----»",
]
FORMS = [f"Use «{token}» for now." for token in TOKENS] + IN_CONTEXT
