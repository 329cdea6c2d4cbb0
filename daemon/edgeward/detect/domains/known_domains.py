"""Domains that need other treatment than the public suffix list gives them, apart by blanks."""

# Anyone can take a name under these, as under a top-level domain: first the roots that only some
# resolvers know (EmerDNS, Namecoin and OpenNIC), then providers of dynamic DNS.
PUBLIC_SUFFIXES = b"""
    bazar coin emc lib bit chan cyb dyn geek gopher indy libre neo null oss parody pirate
    3322.org 3utilities.com bounceme.net chickenkiller.com co.cc crabdance.com cz.cc ddns.me
    ddns.net ddnsking.com duckdns.org dyndns.org dynserv.com dynu.com dynu.net freeddns.org
    hopto.org ignorelist.com jumpingcrab.com linkpc.net mooo.com myftp.biz myftp.org myvnc.com
    no-ip.biz no-ip.info no-ip.org publicvm.com redirectme.net servebeer.com serveftp.com
    servehttp.com strangled.net sytes.net twilightparadox.com us.to yi.org zapto.org
"""

# These give a new host name to each server, session or measurement.
HOST_DOMAINS = b"""
    a2z.com aaplimg.com akadns.net akamai.net akamaiedge.net akamaihd.net akamaized.net akstat.io
    amazon.com amazon.dev amazonaws.com apple.com aws.dev azure.com azureedge.net azurefd.net
    bash.ws browserleaks.net browserleaks.org cdninstagram.com cedexis-radar.net cloudflare.com
    cloudflare.net cloudflareresolve.com cloudfront.net dnscheck.tools dnsleaktest.com
    doubleclick.net edgekey.net edgesuite.net fastly-insights.com fastly.net fbcdn.net
    footprintdns.com google.com googleapis.com googlesyndication.com googleusercontent.com
    googlevideo.com grc.com gstatic.com gvt1.com gvt2.com imrworldwide.com ip-api.com ipleak.net
    llnwd.net microsoft.com msedge.net netflix.com nextdns.io nflxvideo.net office.com office.net
    online-metrix.net plex.direct trafficmanager.net ttvnw.net windows.net
"""

# These answer questions through DNS, such as whether a file, link or address is harmful.
DATABASE_DOMAINS = b"""
    abuseat.org abusix.zone avast.com barracudabrts.com barracudacentral.org bitdefender.net
    clamav.net cymru.com dnswl.org e5.sk eset.com eset.rs ethdisco.net kaspersky-labs.com
    mailshell.net mailspike.net mcafee.com msbl.org pphosted.com rspamd.com senderbase.org
    sonicwall.com sophosxl.com sophosxl.net sorbs.net spamcop.net spameatingmonkey.net spamhaus.net
    spamhaus.org surbl.org trendmicro.com uribl.com webcfs00.com webcfs03.com
"""
