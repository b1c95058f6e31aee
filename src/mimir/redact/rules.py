"""What secrets look like, as data. The forms follow the vendors' docs and the facts in gitleaks' rule set.

A pattern starts at a literal, and either fails within a bounded distance or consumes its whole run, which keeps a scan
linear. Each is compiled when a text first holds its literal.
"""

from typing import Literal, NamedTuple

ALNUM = "[A-Za-z0-9]"
URL_SAFE = "[A-Za-z0-9_-]"
BASE64 = "[A-Za-z0-9+/]"
HEX = "[0-9a-f]"
_GITLAB = rf"{URL_SAFE}{{20,}}+(?:\.{ALNUM}{{2}}\.{ALNUM}{{9}}|\.[a-z0-9]{{9}}(?![a-z]))?"

# Vendor -> the prefixes of its tokens, and what follows one.
TOKENS: dict[str, tuple[str, str]] = {
    "1Password": ("ops_eyJ", "[A-Za-z0-9+/_-]{100,}+={0,3}"),
    "1Password secret key": ("A3-", "[A-Z0-9]{6}-[A-Z0-9-]{29,30}+"),
    "Adobe": ("p8e-", URL_SAFE + "{32,}+"),
    "age": ("AGE-SECRET-KEY-1", "[A-Z0-9]{58,}+"),
    "Airtable": ("pat", rf"{ALNUM}{{14}}\.{HEX}{{64}}"),
    "Alibaba Cloud": ("LTAI", ALNUM + "{16,}+"),
    "Artifactory": ("AKCp cmVmdGtu", ALNUM + "{50,}+"),
    "Atlassian": ("ATATT3 ATCTT3 ATBB", "[A-Za-z0-9_=-]{28,}+"),
    "AWS": ("AKIA ABIA ACCA", f"[A-Z0-9]{{16}}(?!{ALNUM})"),
    "AWS, temporary": ("ASIA", f"(?=[A-Z]{{0,15}}[0-9])[A-Z0-9]{{16}}(?!{ALNUM})"),
    "AWS Bedrock and sessions": ("ABSK bedrock-api-key- IQoJb3JpZ2lu FwoGZXIvYXdz", BASE64 + "{100,}+={0,2}"),
    "Brevo": ("xkeysib- xsmtpsib-", f"{HEX}{{64}}-{ALNUM}{{16}}"),
    "Buildkite, Pulumi, RubyGems, Sonar": ("bkua_ pul- rubygems_ squ_ sqp_ sqa_", "[a-z0-9]{40,}+"),
    "Cerebras, Groq, Perplexity, Vercel, xAI": ("csk- gsk_ pplx- vck_ vcp_ xai-", ALNUM + "{40,}+"),
    "CircleCI, Pinecone, Sourcegraph": ("CCIPAT_ CCIPRJ_ pcsk_ sgp_", "[A-Za-z0-9_]{40,}+"),
    "Clojars, Linear, Notion": ("CLOJARS_ lin_api_ lin_oauth_ ntn_ secret_", ALNUM + "{40,}+"),
    "Cloudflare tunnel": ("eyJhIjoi", BASE64 + "{100,}+={0,2}"),
    "Cloudflare origin CA": ("v1.0-", f"{HEX}{{24}}-{HEX}{{100,}}+"),
    "Databricks": ("dapi", f"{HEX}{{32}}{ALNUM}*+(?:-[0-9](?!{ALNUM}))?"),
    "DigitalOcean, ReadMe, Sentry": ("dop_v1_ doo_v1_ dor_v1_ rdme_ sntryu_", ALNUM + "{64,}+"),
    "Discord": ("MT Mj Mz ND NT Nj Nz OD OT", rf"{ALNUM}{{22,24}}\.{URL_SAFE}{{6}}\.{URL_SAFE}{{27,38}}+"),
    "Docker Hub": ("dckr_pat_ dckr_oat_", URL_SAFE + "{27,}+"),
    "Doppler": ("dp.pt. dp.st. dp.sa. dp.ct.", rf"(?:[a-z0-9_-]{{2,35}}\.)?{ALNUM}{{40,}}+"),
    "Dropbox": ("sl.u. sl.", URL_SAFE + "{130,}+"),
    "Dynatrace": ("dt0c01.", rf"{ALNUM}{{24}}\.{ALNUM}{{64}}"),
    "EasyPost": ("EZAK EZTK", ALNUM + "{54,}+"),
    "ElevenLabs": ("sk_", f"{HEX}{{48}}{ALNUM}*+"),
    "Facebook": ("EAAM EAAC EAAG", ALNUM + "{100,}+"),
    "HubSpot": ("pat-na1- pat-na2- pat-eu1-", "[0-9a-f-]{36}"),
    "Mapbox": ("sk.eyJ", rf"{URL_SAFE}{{20,}}+\.{URL_SAFE}{{20,}}+"),
    "Figma, Fly.io, Heroku, NVIDIA, Together": ("figd_ fo1_ HRKU- nvapi- tgp_v1_", URL_SAFE + "{36,}+"),
    "Firecrawl": ("fc-", f"{HEX}{{32}}(?!{ALNUM})"),
    "Fireworks": ("fw_", ALNUM + "{22,}+"),
    "Fly.io macaroon, Grafana": ("fm2_ glc_ eyJrIjoi", BASE64 + "{32,}+={0,2}"),
    "GitHub": ("ghp_ gho_ ghu_ ghs_ ghr_", ALNUM + "{30,}+"),
    "GitHub, fine-grained": ("github_pat_", "[A-Za-z0-9_]{40,}+"),
    "GitLab": ("glpat- glrt- glrtr- gldt- glptt- glcbt- glft- glimt- glagent- gloas- glsoat- glffct-", _GITLAB),
    "GitLab runner registration": ("GR1348941", URL_SAFE + "{20,}+"),
    "Google": ("AIza AQ.Ab", URL_SAFE + "{35,}+"),
    "Google OAuth": ("GOCSPX- ya29.c. ya29. 1//0", rf"{URL_SAFE}{{28,}}+(?:\.{URL_SAFE}{{8,}}+)*+"),
    "Grafana service account": ("glsa_", f"{ALNUM}{{32}}_{ALNUM}{{8}}"),
    "Hugging Face, Netlify, npm, Prefect, Replicate": ("hf_ api_org_ nfp_ npm_ pnu_ r8_", ALNUM + "{30,}+"),
    "JSON Web Token, signed": ("eyJ", rf"{ALNUM}{{10,}}+\.eyJ{URL_SAFE}{{10,}}+\.{URL_SAFE}{{40,}}+"),
    "LangSmith": ("lsv2_pt_ lsv2_sk_", f"{HEX}{{32}}_{ALNUM}{{10,}}+"),
    "Mimir": ("mimir_", URL_SAFE + "{43,}+"),
    "New Relic": ("NRAK- NRII-", URL_SAFE + "{27,}+"),
    "OpenAI, Anthropic, OpenRouter, DeepSeek": ("sk-", URL_SAFE + "{20,}+"),
    "OpenShift": ("sha256~", URL_SAFE + "{43,}+"),
    "PlanetScale": ("pscale_tkn_ pscale_pw_ pscale_oauth_", URL_SAFE + "{32,}+"),
    "Postman": ("PMAK-", f"{HEX}{{24}}-{HEX}{{34}}"),
    "PyPI": ("pypi-AgE", URL_SAFE + "{50,}+"),
    "Resend": ("re_", f"{ALNUM}{{8}}_{ALNUM}{{24}}(?!{ALNUM})"),
    "SendGrid": ("SG.", rf"{URL_SAFE}{{22}}\.{URL_SAFE}{{43,}}+"),
    "Sentry organization": ("sntrys_", "[A-Za-z0-9+/=_]{60,}+"),
    "Shopify": ("shpat_ shpca_ shppa_ shpss_", ALNUM + "{32,}+"),
    "Slack": ("xoxe.xoxb- xoxe.xoxp- xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", URL_SAFE + "{20,}+"),
    "Square": ("sq0atp- sq0csp-", URL_SAFE + "{22,}+"),
    "Square, current": ("EAAA", f"{URL_SAFE}{{60}}(?![\\w+/=-])"),
    "Stripe": ("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", ALNUM + "{20,}+"),
    "Stripe and Svix webhooks": ("whsec_", BASE64 + "{32,}+={0,2}"),
    "Supabase": ("sbp_ sb_secret_", URL_SAFE + "{30,}+"),
    "Tailscale": ("tskey-", URL_SAFE + "{30,}+"),
    "Tavily": ("tvly-dev- tvly-prod- tvly-", ALNUM + "{30,}+"),
    "Twilio": ("SK", f"{HEX}{{32}}(?!{ALNUM})"),
    "Vault": ("hvs. hvb. hvr.", URL_SAFE + "{24,}+"),
    "Voyage": ("pa-", f"{URL_SAFE}{{43}}(?!{URL_SAFE})"),
}
# No word starts like these, so what follows need not look random.
CERTAIN_PREFIXES = ("AKIA", "AGE-SECRET-KEY-1")
# Branches and identifiers do start like these, so what follows must clearly look random.
DOUBTFUL_PREFIXES = ("sk-", "fw_", "pa-", "hf_", "npm_", "mimir_", "secret_", "api_org_", "figd_", "sl.", "xapp-")

Strength = Literal["password", "token", "key"]


class Context(NamedTuple):
    """A secret that its surroundings give away. The pattern's one group is the secret."""

    literal: str  # the pattern is tried only on a text that holds this
    pattern: str
    strength: Strength = "token"


_ARGUMENT = r"""["']?+((?<=")[^"\s]{4,200}+|(?<=')[^'\s]{4,200}+|[^\s"'`]{4,200}+)"""
_SAME_COMMAND = r"(?:[ \t]++(?:\\\n|(?!curl|mysql|login)[^\s|]{1,200}+)(?<!;)){0,20}?[ \t]++"
_SECOND_STRING = rf"""\(["'][^"'\s]{{1,80}}+["'], ?(?=["']){_ARGUMENT}"""  # after a user's name
CONTEXTS = (
    Context("hooks.slack.com/", rf"hooks\.slack\.com/[a-z]{{8,9}}/(?:[A-Z0-9]{{6,24}}/){{2,3}}({ALNUM}{{20,}}+)"),
    Context("/api/webhooks/", rf"/api/webhooks/[0-9]{{17,20}}/({URL_SAFE}{{60,}}+)"),  # Discord
    Context("/IncomingWebhook/", rf"/IncomingWebhook/({HEX}{{32}})"),  # Teams
    Context(":AA", rf"(?<![0-9])([0-9]{{8,12}}:AA{URL_SAFE}{{32,}}+)"),  # Telegram
    Context("JQQJ99", rf"({ALNUM}{{52}}JQQJ99{ALNUM}{{18,}}+)"),  # Azure marks its keys in the middle
    Context("Q~", r"(?<![\w~.-])([\w~.-]{3}[0-9]Q~[\w~.-]{30,33}[\w~-])"),  # Microsoft Entra
    Context(".atlasv1.", rf"(?<!{ALNUM})({ALNUM}{{14}}\.atlasv1\.{URL_SAFE}{{60,}}+)"),  # HCP Terraform
    Context("-us", rf"(?<![\w-])({HEX}{{32}}-us[0-9]{{1,2}})(?![\w-])"),  # Mailchimp
    Context("curl", rf"""curl{_SAME_COMMAND}(?:-u ?|--user[ =])["']?[^\s:"']{{0,80}}+:{_ARGUMENT}""", "password"),
    Context("curl", rf"""curl{_SAME_COMMAND}(?:-u ?|--user[ =])["']?({URL_SAFE}{{20,200}}+):(?![^\s"'])"""),
    Context("mysql", rf"mysql(?:dump|admin)?{_SAME_COMMAND}-p(?![0-9]++:){_ARGUMENT}", "password"),
    Context("mariadb", rf"mariadb(?:-dump|-admin)?{_SAME_COMMAND}-p(?![0-9]++:){_ARGUMENT}", "password"),
    Context("login", rf"login{_SAME_COMMAND}-p (?![0-9]++:){_ARGUMENT}", "password"),  # docker, az, oc, helm
    Context(
        " / ",
        r"(?i:log ?in|sign in|cred|account|user)[^\n/]{1,60}+(?<=[\w`] )/ `?(?![\x22'])([^\s`]{5,100}[^\s`.,])",
        "password",
    ),
    Context("mongo", rf"mongo(?:sh|dump|restore){_SAME_COMMAND}-p {_ARGUMENT}", "password"),
    Context("ldap", rf"ldap[a-z]{{3,6}}{_SAME_COMMAND}-w {_ARGUMENT}", "password"),
    Context(":5432:", r":5432:[\w*-]{1,64}+:[\w*.-]{1,64}+:(\S{4,200}+)", "password"),  # .pgpass
    Context("auth", rf"auth ?= ?{_SECOND_STRING}", "password"),
    Context("Auth(", rf"Auth{_SECOND_STRING}", "password"),
    Context("Credential", rf"Credentials?{_SECOND_STRING}", "password"),
    Context("login(", rf"login{_SECOND_STRING}", "password"),
    Context("jwt.", rf"""jwt\.(?:sign|verify|encode|decode)\(\w{{1,40}}+, ?(?=["']){_ARGUMENT}"""),
    Context("-stdin", rf"echo (?:-n )?{_ARGUMENT}\S? ?\|[^\n|]{{0,160}}-stdin", "password"),
    Context("rabbitmqctl", rf"rabbitmqctl (?:add_user|change_password) \S{{1,80}}+ {_ARGUMENT}", "password"),
    Context("smbclient", rf"smbclient{_SAME_COMMAND}-U ?[^\s%]{{1,80}}+%{_ARGUMENT}", "password"),
    Context(" -u ", rf" -u [^\s:]{{1,80}}+ -[pP] ?(?![0-9]++:){_ARGUMENT}", "password"),
    Context("htpasswd", rf"htpasswd -\w{{0,3}}b\w{{0,3}}(?: \S{{1,100}}+){{1,2}} {_ARGUMENT}", "password"),
    Context("red", r"\b[Cc]red(?:ential)?s?(?::| are) `?[\w.@-]{1,64}+:([^\s`]{5,100}[^\s`.,])", "password"),
    Context("code=", r"[?&]code=([\w%=-]{32,}+)", "key"),  # OAuth, and Azure Functions
    Context("SECRET_ID", r"""(?:VAULT|ROLE)_SECRET_ID[=:] ?["']?([0-9a-f-]{36})"""),
    Context("sshpass", rf"sshpass -p ?{_ARGUMENT}", "password"),
    Context("sqlcmd", rf"sqlcmd{_SAME_COMMAND}-P ?{_ARGUMENT}", "password"),
    Context("redis-cli", rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}", "password"),
    Context("@tcp(", r"(?<![\w.:-])[\w.-]{1,64}+:([^\s\"'`:]{4,100}?)@tcp\(", "password"),  # Go's MySQL driver
    Context("jdbc:oracle:", r"jdbc:oracle:\w{3,4}:\w{1,64}+/([^\s@]{4,100}+)@", "password"),
    Context("curl", rf"""curl{_SAME_COMMAND}(?:-b|--cookie) ["']?[\w.-]{{1,40}}+=([\w%.+/=-]{{16,}}+)"""),
    Context("ookie", r"ookie: [^\n]{0,200}?(?i:sess\w{0,8}|sid)=([\w%.+/=-]{16,}+)"),
)

# The last word of a name that may label a secret.
PASSWORD_WORDS = (
    "password passwd passphrase pass pwd pw passwort kennwort wachtwoord hasło lösenord heslo contraseña "
    "senha пароль 密码 密碼 パスワード 비밀번호"
)
# What may be joined to "pass" or "pw" with no break, as in storepass. Other such words (bypass) label nothing.
JOINED = "require master store key bind root db admin user ssh smtp"
TOKEN_WORDS = (
    "secret token credential creds authorization auth bearer pat salt pepper psk signature sig 密钥 令牌 トークン"
)
KEY_WORD = "key"
# What may follow that word, as in SECRET_KEY_BASE or DB_PASSWORD_PROD.
SUFFIXES = "base64 base b64 hex value data string prod production staging stage dev test live old new primary secondary"
# The word before "key" that makes it a secret.
SECRET_KEYS = (
    "api access secret private signing encryption master license licence account subscription app application auth "
    "client service admin session shared hmac jwt role deploy write consumer functions webhook crypto aes storage "
    "preshared unseal recovery integration routing"
)
# The word before "token", or any other before "key", that makes it none.
NOT_SECRET = (
    "public pub publishable anon site cache sort primary partition foreign idempotency object row range "
    "hash gpg host next page pagination continuation paging sync change lock request start starting "
    "resume cancel cancellation socket kms task shard forward backward version client action key resource"
)
# Words that make a generated string near them a secret, in any syntax.
SECRET_CUES = (
    "password passwords passwd passphrase pwd secret secrets token credential credentials creds apikey "
    "appid auth authenticate bearer login license licence passcode psk hmac otp totp mnemonic recovery "
    "authorization chpasswd oauth jwt signing cookie"
)
# Words that do so if the string has letters of both cases, as few ids have.
ACCOUNT_CUES = (
    "admin root user username account connect connection signin sign wifi pass key keys encrypt decrypt "
    "secure community config session"
)
# Words and prefixes that make it an id, a hash or a public value.
ID_WORDS = (
    "id ids uid uuid guid sid oid cid name hash hashed digest checksum sha md integrity fingerprint "
    "thumbprint commit rev revision ref version etag request trace nonce cursor public pub pubkey "
    "publishable rsa ed ecdsa address signature sig kid iv cert certificate base encoded boundary "
    "challenge state example issue pr marker tree blob tenant"
)
ID_PREFIXES = (
    "sha1 sha256 sha384 sha512 md5 id req msg resp rs fc ws chatcmpl cmpl call toolu srvtoolu file batch "
    "run thread asst vs cntr conv pk pub phc cs dpl prj team org user price evt nonce"
)
# Parts of a URL whose path ends in a secret.
SECRET_URLS = r"hook /with/key/ /token/ -ping\. (?:mainnet|testnet|sepolia|rpc)[\w.-]{0,40}/(?:v[0-9]/)?$"
# A value made of these words, and small numbers, stands in for a secret.
STAND_INS = (
    "password passwd pass pwd pw secret token key api access personal auth changeme changeit change example sample "
    "dummy test testing dev my your the some here me db database user username name admin root postgres mysql redis "
    "proxy guest foo bar baz oauth basic redacted placeholder new old secure strong super very a x fake mock invalid "
    "wrong master default value string none null true false required optional passphrase tiger"
)
