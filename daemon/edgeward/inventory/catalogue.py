"""What products say of themselves on a network. docs/devices.md explains the weighing."""

from typing import Literal

from msgspec import Struct

DeviceKind = Literal[
    "phone", "computer", "tv", "speaker", "camera", "plug", "light", "hub", "printer", "sensor",
    "appliance", "router", "other",
]  # fmt: skip


class Product(Struct, frozen=True):
    """A product, or a family of them.

    Each entry is named as the user sees it. What it concludes:
      kind, vendor, model    also: other kinds that show the same signs
      apps: it runs apps, which talk to any maker's cloud    weight: the most that one clue counts
      discreet: its domains tell which apps and sites a person uses, so only its name is kept
    What it is known by, as regular expressions in lower case:
      name      host names, friendly names, announced models and the labels of services
      txt       "service key=value" in mDNS      service   mDNS services and SSDP types on offer
      dhcp      the vendor class                 options   DHCP's parameter list, whole
      agent     User-Agent, or SSDP's SERVER     maker     the MAC's vendor
    And as domains, each with all that is under it:
      domains   only the device asks for them    cloud     its app on a phone does too
    And as lists:
      serves    TCP ports that it answers on     broadcasts   UDP ports that it sends to everyone
      stack     how it opens connections: Windows, Apple or Android
    A maker of several kinds of device gets a weight under 3, or no entry, unless one kind prevails.
    """

    kind: DeviceKind
    also: str = ""
    vendor: str | None = None
    model: str | None = None
    apps: bool = False
    discreet: bool = False
    weight: int = 8
    name: str = ""
    txt: str = ""
    service: str = ""
    dhcp: str = ""
    options: str = ""
    agent: str = ""
    maker: str = ""
    domains: str = ""
    cloud: str = ""
    serves: str = ""
    broadcasts: str = ""
    stack: str = ""


PRODUCTS = {
    # Phones and tablets
    "iPhone": Product(
        kind="phone", vendor="Apple", model="iPhone", apps=True, name="iphone", agent=r"\biphone",
    ),
    "iPad": Product(
        kind="phone", vendor="Apple", model="iPad", apps=True, name="ipad(?![a-z])|^ipod",
        agent=r"\bip[ao]d",
    ),
    "iOS": Product(
        kind="phone", also="tv speaker other", vendor="Apple", apps=True, service="^_apple-mobdev",
        options="1,(121,)?3,6,15,(108,)?(114,)?119,(162,)?252", agent=r"\bios[ /]\d",
        serves="62078",
    ),
    "an Apple system": Product(
        kind="phone", also="computer tv speaker other router", vendor="Apple", apps=True, weight=1,
        agent="cfnetwork|darwin/", maker="^apple$", stack="Apple",
        domains="captive.apple.com push.apple.com mesu.apple.com ls.apple.com time.apple.com "
            "icloud.com _companion-link._tcp.local _sleep-proxy._udp.local aaplimg.com "
            "apple-dns.net itunes.apple.com ess.apple.com",
    ),
    "an Apple phone's services": Product(
        kind="phone", also="tv speaker", vendor="Apple", apps=True, weight=3,
        domains="time-ios.apple.com iphone-ld.apple.com iphonesubmissions.apple.com",
    ),
    "Android": Product(
        kind="phone", also="tv speaker camera appliance other hub computer", apps=True, weight=3,
        name="^android([-_]|$)", dhcp=r"^android-dhcp|^dhcpcd[- ][45]\.|:android:",
        options="1,3,6,15,26,28,51,58,59(,43)?(,114)?(,108)?|"
            "1,(121,)?33,3,6,(15,)?(26,)?28,51,58,59(,119)?|"
            "1,3,6,15,26,28,51,58,59,43,108,114|1,3,6,28,33,51,58,59,121",
        agent=r"android|dalvik|x11; linux x86_64\).* chrome/(60\.0\.3112\.32|52\.0\.2743\.82) ",
    ),
    "Android's network stack": Product(
        kind="phone", also="tv speaker computer camera appliance other hub router", weight=1,
        stack="Android",
    ),
    "Google's services for Android": Product(
        kind="phone", also="tv speaker computer camera appliance other hub", apps=True, weight=2,
        domains="connectivitycheck.android.com connectivitycheck.gstatic.com time.android.com "
            "android.clients.google.com android.googleapis.com play.googleapis.com "
            "mtalk.google.com",
    ),
    "a phone's browser": Product(
        kind="phone", apps=True, agent="android.* mobile|windows phone|blackberry",
    ),
    "a phone's services": Product(
        kind="phone", also="computer", apps=True, discreet=True, weight=3,
        domains="3gppnetwork.org supl.google.com xtracloud.net izatcloud.net g.whatsapp.net "
            "i.instagram.com mqtt-mini.facebook.com telephony.goog sc-gw.com "
            "gllto.glpals.com qxwz.com e1.whatsapp.net e2.whatsapp.net e3.whatsapp.net "
            "e4.whatsapp.net e5.whatsapp.net chat.cdn.whatsapp.net edge-mqtt.facebook.com "
            "b-graph.facebook.com b-api.facebook.com graph.instagram.com "
            "instantmessaging-pa.googleapis.com jibe.google.com",
    ),
    "mobile apps": Product(
        kind="phone", also="tv computer speaker other", apps=True, discreet=True, weight=2,
        agent="okhttp/",
        domains="app-measurement.com appsflyer.com appsflyersdk.com app.adjust.com "
            "crashlytics.com api2.branch.io graph.facebook.com tiktokv.com snapchat.com "
            "firebaseinstallations.googleapis.com firebaseremoteconfig.googleapis.com "
            "crashlyticsreports-pa.googleapis.com applovin.com unityads.unity3d.com "
            "inmobi.com vungle.com chartboost.com mopub.com flurry.com umeng.com "
            "kochava.com app-analytics-services.com",
    ),
    "a web browser": Product(
        kind="phone", also="computer tv speaker other", apps=True, discreet=True, weight=1,
        domains="fonts.googleapis.com googletagmanager.com safebrowsing.googleapis.com "
            "content-autofill.googleapis.com wikipedia.org cdnjs.cloudflare.com "
            "cdn.jsdelivr.net cdn.cookielaw.org connect.facebook.net",
    ),
    "Samsung Galaxy": Product(
        kind="phone", vendor="Samsung", model="Galaxy", apps=True,
        name=r"galaxy(?!.?(book|watch))|^sm-[a-z]\d{3}|(^|s-)(s2\d|a[0-7]\d|note\d+|z-f(lip|"
            r"old)\d?|tab-[as]\d+)(-(ultra|fe|plus|5g)|-(de|von|van|di)-|$)|^gt-[ins]\d{4}",
        agent=r"\b(sm|gt)-[a-z]\d{3}",
    ),
    "a phone maker's services": Product(
        kind="phone", also="tv", apps=True, weight=3,
        domains="connect.rom.miui.com tracking.miui.com tracking.intl.miui.com "
            "api.ad.intl.xiaomi.com connectivitycheck.platform.hicloud.com "
            "connectivitycheck.cbg-app.huawei.com heytapmobile.com coloros.com "
            "allawnos.com vivo.com.cn vivoglobal.com oneplus.net svcmot.com ospserver.net "
            "push.samsungosp.com gos-api.gos-gsp.io",
    ),
    "Pixel": Product(
        kind="phone", vendor="Google", model="Pixel", apps=True,
        name=r"pixel[-_ ]?(\d|xl|fold|tablet)|^nexus[-_ ]?\d", agent=r"; (pixel|nexus) \w",
    ),
    "Xiaomi phone": Product(
        kind="phone", vendor="Xiaomi", apps=True,
        name=r"redmi|^poco|^mi-?(\d|a\d|note|max|mix)|miphone|^xiaomi-(\d|pad)",
        agent="redmi|miuibrowser",
    ),
    "Huawei phone": Product(
        kind="phone", vendor="Huawei", apps=True,
        name=r"^huawei[-_](p\d|mate(?!book)|nova|y\d)|^honor[-_]", dhcp="^huawei:android",
    ),
    "Motorola phone": Product(
        kind="phone", vendor="Motorola", apps=True,
        name=r"^moto(rola)?[-_ ]?([gezx]\b|g\d|edge|razr|one)", agent="; moto",
    ),
    "an Android phone": Product(
        kind="phone", apps=True,
        name=r"oneplus|^oppo|^realme|^vivo[-_]|xperia|^nokia[-_]|fairphone|zenfone|^infinix|"
            r"^tecno|^nothing-phone|(^|[-_ ])(phone|tablet)$|^lg-?[dhkm]\d{3}|"
            r"^lm-[gkqvx]\d{3}|^cph\d{4}|^rmx\d{4}|^[a-z]{3}-(l|al|lx)\d\d?[a-z]?$|^htc[-_]|"
            r"^kindle|^blackberry|windows-phone",
    ),
    "a maker of phones": Product(
        kind="phone", also="tv",
        maker="oneplus|oppo|vivo mobile|realme|motorola mobility|^htc|hmd global|fairphone|"
            "honor device|sony mobile|^tct|tecno|infinix|blackberry|nothing tech|meizu|"
            "huawei device|^wiko|transsion|^itel",
    ),
    "a maker of phones and their radios": Product(
        kind="phone",
        also="tv computer appliance camera light plug hub sensor speaker router printer "
            "other",
        weight=2, maker="^xiaomi comm|samsung electro-mech",
    ),
    "a maker of phones and more": Product(
        kind="phone",
        also="tv computer appliance camera light plug hub sensor speaker router printer "
            "other",
        weight=1, maker="^samsung|^huawei|^xiaomi|^zte|^lg$|^lenovo|^murata",
    ),
    "Apple Watch": Product(
        kind="other", vendor="Apple", model="Watch", name=r"apple.?watch|^watch(\d+,\d+)?$",
        agent="watchos",
    ),
    # Computers
    "Mac": Product(
        kind="computer", vendor="Apple", apps=True,
        name=r"macbook|(^|[^a-z])(imac|mbp|mac.?(mini|pro|studio))(?![a-z])|^mac(\d+,\d+)?$|"
            r"s-air$",
        txt=" osxvers=",
        options="1,(121,)?3,6,15,(108,)?(114,)?119,(162,)?(252,95|95,252),44,46(,47)?",
        agent=r"macintosh|macos|mac os x[/ ]\d|macbook|darwin/\S+ \(x86",
        domains="swscan.apple.com swdist.apple.com time-macos.apple.com time-osx.g.aaplimg.com",
    ),
    "Windows": Product(
        kind="computer", also="other", apps=True, name="^(desktop|laptop|win)-[a-z0-9]{7,11}$",
        service="^_dosvc", dhcp="^msft",
        options="1,3,6,15,31,33,43,44,46,47,(119,)?121,249,252|"
            "1,15,3,6,44,46,47,31,33,(121,)?249,43(,252)?",
        agent="windows nt|microsoft-(cryptoapi|wns|windows|delivery)|microsoft (ncsi|bits)|"
            "windows-update| windows$",
        serves="135 3389", stack="Windows",
        domains="msftconnecttest.com msftncsi.com windowsupdate.com update.microsoft.com "
            "wns.windows.com settings-win.data.microsoft.com wdcp.microsoft.com "
            "mp.microsoft.com smartscreen.microsoft.com wdcpalt.microsoft.com "
            "v10.events.data.microsoft.com v20.events.data.microsoft.com "
            "watson.events.data.microsoft.com",
    ),
    "a Linux computer": Product(
        kind="computer", apps=True,
        name=r"ubuntu|debian|fedora|archlinux|^kali|manjaro|pop-os|linuxmint|nixos|centos|"
            r"opensuse|^rhel|gentoo|proxmox|^pve\d?$",
        options="1,2,6,12,15,26,28,121,3,33,40,41,42,119,249,252,17|"
            "1,28,2,3,15,6,119,12,44,47,26,121,42,.*|"
            "1,28,2,121,15,6,12,40,41,42,26,119,3(,.*)?",
        agent=r"x11; (ubuntu|fedora|linux (x86|i686))(?!.*(crkey|chrome/(60\.0\.3112\.32|"
            r"52\.0\.2743\.82) ))|apt-http|libdnf|^pacman/| linux$",
        domains="connectivity-check.ubuntu.com archive.ubuntu.com security.ubuntu.com "
            "ntp.ubuntu.com api.snapcraft.io deb.debian.org security.debian.org "
            "fedoraproject.org ping.archlinux.org nmcheck.gnome.org conncheck.opensuse.org "
            "packages.linuxmint.com daisy.ubuntu.com motd.ubuntu.com changelogs.ubuntu.com "
            "esm.ubuntu.com mirrorlist.centos.org download.opensuse.org flathub.org "
            "cdn.fwupd.org odrs.gnome.org networkcheck.kde.org ping.manjaro.org",
    ),
    "Chromebook": Product(
        kind="computer", model="Chromebook", apps=True, name="chrome(book|box)", dhcp="chromeos",
        options="1,121,33,3,6,12,15,26,28,51,54,58,59,119(,252)?", agent=r"\bcros |chrome ?os",
    ),
    "a computer's name": Product(
        kind="computer", apps=True,
        name=r"laptop|desktop|notebook|workstation|think(pad|centre)|ideapad|latitude|"
            r"inspiron|optiplex|(elite|pro|zen|vivo|mate|galaxy.?)book|pavilion|surface|(^|"
            r"[-_ ])(pc|xps|nuc)([-_ \d]|$)|precision|vostro|alienware|omen[-_ \d]|aspire|"
            r"legion|(^|[-_ ])(srv|server|ws\d+)([-_ \d]|$)",
    ),
    "a desktop browser": Product(
        kind="computer", also="phone", apps=True, discreet=True, weight=3,
        domains="detectportal.firefox.com services.mozilla.com aus5.mozilla.org "
            "update.code.visualstudio.com mozilla.cloudflare-dns.com telemetry.mozilla.org",
    ),
    "desktop programs": Product(
        kind="computer", apps=True, discreet=True, weight=3,
        agent=r"^valve/steam|^battle\.net|^homebrew/|^git/\d|^pip/\d|^npm/\d|^docker/\d|"
            r"thunderbird/|^transmission/|^qbittorrent|^utorrent|^google update/",
        broadcasts="17500 27036",
        domains="client.dropbox.com d.dropbox.com steamserver.net "
            "client-update.steamstatic.com oneclient.sfx.ms officecdn.microsoft.com "
            "marketplace.visualstudio.com download.jetbrains.com registry.npmjs.org "
            "formulae.brew.sh ardownload2.adobe.com armmf.adobe.com gfe.nvidia.com",
    ),
    "a computer's browser": Product(
        kind="computer", also="phone tv speaker other", apps=True, discreet=True, weight=1,
        domains="fonts.googleapis.com googletagmanager.com safebrowsing.googleapis.com "
            "content-autofill.googleapis.com wikipedia.org cdnjs.cloudflare.com "
            "cdn.jsdelivr.net cdn.cookielaw.org connect.facebook.net",
    ),
    "a general system": Product(
        kind="computer", also="hub router other tv camera speaker appliance printer", weight=2,
        service=r"^_(workstation|smb|ssh|sftp-ssh|rfb|afpovertcp)\.", serves="445 548",
        broadcasts="138 5355",
    ),
    "a maker of computers": Product(
        kind="computer", also="hub",
        maker="^intel|^dell|^lcfc|micro-star|giga-byte|asrock|framework|^compal|^quanta|"
            "^clevo|super micro|^vmware|^pcs system|^parallels|rivet net|^acer|^qemu$|"
            "^docker$|^xensource|^system76|^tuxedo|^razer|^elitegroup|^biostar|^virtualbox$",
    ),
    "a maker of computers and more": Product(
        kind="computer", also="printer tv router other hub phone camera appliance", weight=2,
        maker="^hp$|^asus$|^microsoft$|^lite-?on|^foxconn|^cloud network|fugui|"
            "^wistron infocomm|^pegatron|^toshiba$|^fujitsu|^asix|^realtek",
    ),
    "Raspberry Pi": Product(
        kind="computer", also="hub tv router speaker camera", vendor="Raspberry Pi", weight=3,
        name="raspberry|^rpi|^pi-?hole", dhcp="bcm2[78]", maker="raspberry",
        domains="archive.raspberrypi.org archive.raspberrypi.com raspbian.raspberrypi.org",
    ),
    "a NAS": Product(
        kind="computer", apps=True,
        name=r"diskstation|synology|qnap|(true|free|ready)nas|mycloud|unraid|^nas([-_\d]|$)",
        service="^_qdiscover", agent="synology|qnap",
        maker="synology|qnap|asustor|western digital|terramaster|ixsystems",
        domains="update.synology.com update.qnap.com checkip.synology.com",
    ),
    # Televisions, players and consoles
    "Apple TV": Product(
        kind="tv", vendor="Apple", model="Apple TV", apps=True, name="apple.?tv",
        service=r"^_(mediaremotetv|appletv-v2)\.", agent="apple ?tv|tvos",
    ),
    "Roku": Product(
        kind="tv", vendor="Roku", apps=True, name="roku", service="^roku:|roku-com",
        agent="^roku[/ ]", maker="^roku", serves="8060",
        domains="logs.roku.com sw.roku.com captive.roku.com rokutime.com", cloud="roku.com",
    ),
    "Fire TV": Product(
        kind="tv", vendor="Amazon", model="Fire TV", apps=True,
        name=r"fire.?(tv|stick)|^aft[a-z]{1,6}\d*$", service="^_amzn-wplay", agent="; aft[a-z]",
        domains="ftv-smp.ntp-fireos.com ftvpes-na.amazon.com ftvpes-eu.amazon.com "
            "ftvr-na.amazon.com ftvr-eu.amazon.com ftvsacs-na.amazon.com "
            "ftvsacs-eu.amazon.com firetvcaptiveportal.com aviary.amazon.com "
            "aviary.amazon.co.uk aviary.amazon.de",
    ),
    "Chromecast": Product(
        kind="tv", vendor="Google", model="Chromecast", apps=True,
        name="chromecast(?!.audio)|google.tv|eureka dongle",
    ),
    "a Cast receiver": Product(
        kind="tv", also="speaker", weight=2, service="^_googlecast", agent="crkey",
        serves="8008 8009",
    ),
    "Android TV": Product(
        kind="tv", apps=True, name="android.?tv|mi.?(box|tv)|^shield", service="^_androidtvremote",
        agent=r"android ?tv|mibox|mitv|shield android|; (smart ?tv|adt-\d)", serves="6466 6467",
        domains="androidtvwatsonfe-pa.googleapis.com androidtvchannels-pa.googleapis.com "
            "androidtvlauncherxfe-pa.googleapis.com",
    ),
    "Samsung TV": Product(
        kind="tv", vendor="Samsung", apps=True,
        name=r"^\[tv\]|samsung.*(\btv|series)|^tizen|^(u[ena]|q[ena]|gq)\d\d[a-z]+\d",
        service="samsungmsf|samsung.com:device:(remotecontrolreceiver|maintvserver)",
        options="1,3,6,12,15,28,42,125", agent="tizen.*tv|smart-tv|samsung.*tv", broadcasts="15600",
        domains="samsungcloudsolution.com samsungcloudsolution.net samsungacr.com "
            "samsungotn.net samsungqbe.com internetat.tv samsungcloud.tv samsungrm.net "
            "samsungyosemite.com pavv.co.kr",
    ),
    "LG TV": Product(
        kind="tv", vendor="LG", apps=True,
        name=r"webos|lgsmarttv|^oled\d\d|^lg.?tv|^\d\d(u[hjkmnpqrt]|nano|qned|l[hjkmq])\d",
        service="webos-second-screen|lge-com:service|^_lg_?(dtv|smart)", agent="web[o0]s|netcast",
        domains="lgtvsdp.com lgsmartad.com lgappstv.com lgtvcommon.com nextlgsdp.com "
            "lgtviot.com wiselg.com lgunifiedsmart.com snu.lge.com ngfts.lge.com",
    ),
    "Sony TV": Product(
        kind="tv", vendor="Sony", model="Bravia", apps=True,
        name=r"bravia|^(kdl?|xbr|xr)-\d\d|^k-\d\d[sx]", service="sony-com:service:ircc",
        agent="bravia", domains="bravia.dl.playstation.net ndmdhs.com sony.tv",
    ),
    "Vizio TV": Product(
        kind="tv", vendor="Vizio", apps=True, name="vizio", service="^_viziocast", maker="vizio",
        serves="7345", domains="tvinteractive.tv",
    ),
    "a television": Product(
        kind="tv", apps=True, discreet=True,
        name=r"(^|[-_ ]|smart|philips)tv([-_ \d]|$)|vidaa|viera|aquos|libreelec|^osmc|^tivo|"
            r"^sky.?q|directv|fernseher|televis|^\d\d(p[fhu][lskt]|oled)\d{3}|^tx-\d\d[a-z]|"
            r"^coreelec|^kodi|magentatv|freebox.?player|^xumo|^dreambox|^vu(solo|duo|uno|"
            r"zero)",
        service="^_(philipstv|tivo)|^_xbmc|panasonic-com:device:p00remote",
        options="58,59,6,15,51,54,1,3", agent="hbbtv|smart.?tv|vidaa|viera|philipstv",
        maker=r"tp vision|^tivo|vestel|humax|tcl king|hisense (vis|elec)|funai|skyworth|^tpv|"
            r"^loewe|^technisat|^amino|^kaonmedia|^dish |^directv|^vu\+|^changhong|^konka",
        serves="1925 1926",
        domains="nrdp.netflix.com nrdp.prod.ftl.netflix.com nrdp.prod.cloud.netflix.com "
            "nrdp.nccp.netflix.com vidaahub.com nrdp.logs.netflix.com "
            "nrdp-ipv6.prod.ftl.netflix.com uiboot.netflix.com hismarttv.com zeasn.tv "
            "nettvservices.com myhomescreen.tv leiniao.com hbbtv.zdf.de freeviewplay.net",
    ),
    "a television's system": Product(
        kind="tv", also="appliance other hub", weight=2, options="252,3,42,(15,)?6,1,12",
    ),
    "a screen for apps": Product(
        kind="tv", also="speaker other", weight=3, service="dial-multiscreen",
    ),
    "Xbox": Product(
        kind="other", vendor="Microsoft", model="Xbox", apps=True, name="xbox", dhcp="xbox",
        agent="xbox",
    ),
    "PlayStation": Product(
        kind="other", vendor="Sony", model="PlayStation", apps=True, name=r"^ps[345]\b|playstation",
        dhcp="^ps[345]", agent="playstation [345v]", maker="sony (interactive|computer)",
        domains="ps4.update.playstation.net ps5.update.playstation.net",
    ),
    "Nintendo": Product(
        kind="other", vendor="Nintendo", apps=True, name="nintendo", maker="nintendo",
        domains="cdn.nintendo.net conntest.nintendowifi.net",
    ),
    "a gadget": Product(
        kind="other",
        name=r"siren|chime|garage.?(door|opener)|^myq|remarkable|kobo|^(oculus|meta).?quest|"
            r"^tesla|wallbox|inverter|^sip-t\d|^steamdeck|smart.?lock|door.?lock|^schlage|"
            r"^kwikset",
        maker="^oculus|^facebook tech|^meta platforms|^tesla|^chamberlain|^yealink|^polycom|"
            "^snom|^grandstream|^enphase|^solaredge|^fronius|^sma (solar|regel)|^peloton|"
            "^valve$",
        cloud="allegionengage.com",
    ),
    # Speakers
    "Sonos": Product(
        kind="speaker", vendor="Sonos", apps=True, name="sonos|^symfonisk",
        service="^_sonos|zoneplayer", agent=r"sonos/.*\(zp", maker="sonos", serves="1400 1443",
        cloud="sonos.com",
    ),
    "Echo": Product(
        kind="speaker", vendor="Amazon", model="Echo", apps=True,
        name="(^|[-_ ])echo([-_ ]|dot|show|$)", agent="; aeo[a-z]", serves="55442",
        domains="acsechocaptiveportal.com",
    ),
    "Alexa": Product(
        kind="speaker", also="tv phone", vendor="Amazon", weight=3,
        cloud="pindorama.amazon.com pindorama-eu.amazon.com amazonalexa.com "
            "alexa.na.gateway.devices.a2z.com alexa.eu.gateway.devices.a2z.com "
            "bob-dispatch-prod-na.amazon.com bob-dispatch-prod-eu.amazon.com "
            "avs-alexa-na.amazon.com alexa.fe.gateway.devices.a2z.com "
            "avs-alexa-eu.amazon.com",
    ),
    "an Amazon device": Product(
        kind="speaker", also="tv phone plug camera appliance", vendor="Amazon", weight=1,
        maker="^amazon",
        domains="device-metrics-us.amazon.com ntp-g7g.amazon.com fireoscaptiveportal.com",
    ),
    "Google speaker": Product(
        kind="speaker", vendor="Google", apps=True,
        name="google.?(home|nest)(?!.?(wifi|cam|door))|nest.?(mini|audio|hub)|"
            "chromecast.audio",
    ),
    "Google Assistant": Product(
        kind="speaker", also="tv phone computer", weight=3,
        domains="embeddedassistant.googleapis.com",
    ),
    "HomePod": Product(
        kind="speaker", vendor="Apple", model="HomePod", apps=True, name="homepod|audioaccessory",
        agent="audioaccessory|homepod",
    ),
    "a speaker": Product(
        kind="speaker",
        name=r"soundtouch|^bose|soundbar|speaker|^heos|^denon|marantz|^rx-[av]\d|musiccast|"
            r"^wiim|onkyo|^jbl|squeezebox|volumio|bluesound|^beo(sound|play)|^kef|^sr[s]-|"
            r"^ht-[a-z]\d|^hw-[a-z]\d{3}|xiaomi.wifispeaker|^triby|^invoke|internet.?radio",
        service=r"^_(soundtouch|heos-audio|linkplay|musc)\.|^_(volumio|bangolufsen|"
            r"devialet-http|bose-passport)\.",
        maker="^bose|^d&m|^yamaha|onkyo|linkplay|harman|lenbrook|bang & olufsen|slim devices|"
            "devialet|libratone|^frontier si|^kef|^sound united|^teufel|^invoxia|^bowers|"
            "^naim|^cambridge audio|^klipsch|^polk|^marshall|^zound",
        cloud="bose.io bosecm.com wifiradiofrontier.com frontier-nuvola.net vtuner.com "
            "linkplay.com skyegloup.com mysqueezebox.com invoxia.io",
    ),
    "a music receiver": Product(
        kind="speaker", also="tv computer other", weight=2, service=r"^_(spotify-connect|raop)\.",
    ),
    # Printers
    "a printer": Product(
        kind="printer",
        name=r"printer|drucker|imprimante|impresora|stampante|lexmark|^et[0-9a-f]{12}$|"
            r"^xrx[0-9a-f]{12}|^rnp[0-9a-f]{6,12}$|^km[0-9a-f]{6}$|^sec[0-9a-f]{12}$|ecosys|"
            r"taskalfa|bizhub|workcentre|versalink|^phaser|^oki-|^(scx|clx|clp|"
            r"sl-[mc])-?\d{3}|^pantum",
        service=r"^_(ipps?|printer|pdl-datastream|uscans?|scanner|privet)\.|device:printer|"
            r"printbasic",
        dhcp="printer|jetdirect|^(mfg=|lexmark|xerox|kyocera|ricoh|canon|brother|epson)",
        options="6,3,1,15,66,67,13,44(,(2|12|42|81|119|252))*|1,3,44,6,81,7,12,15,.*",
        agent="lexmark|kyocera|^ricoh|xerox|^debut/",
        maker="lexmark|xerox|kyocera (doc|disp)|ricoh|konica|^oki |zebra tech|pantum|"
            "^fujifilm business|^toshiba tec|^star micronics|^bixolon|^dymo",
        serves="515",
    ),
    "a printer's ports": Product(
        kind="printer", also="computer router", weight=2, options="1,3,6,15,44,47", maker="^hp$",
        serves="631 9100",
    ),
    "HP printer": Product(
        kind="printer", vendor="HP",
        name=r"(laser|office|desk)jet|photosmart|pagewide|smart.tank|hp.envy.(photo|inspire|"
            r"pro|\d{4})|^(hp|npi)[0-9a-f]{6}([0-9a-f]{6})?$|^hp.?(tango|neverstop|"
            r"designjet|color)(?!.?(laptop|x360|1\d))",
        dhcp="jetdirect|(laser|office)jet", agent="hp http server",
        domains="hpeprint.com avatar.ext.hp.com h10141.www1.hp.com h20593.www2.hp.com",
    ),
    "Brother printer": Product(
        kind="printer", vendor="Brother",
        name=r"^br[nw][0-9a-f]{12}|^brother |^(mfc|dcp|hl)-[a-z]?\d", maker="^brother",
        domains="firmverup.brother.co.jp",
    ),
    "Epson printer": Product(
        kind="printer", vendor="Epson", name=r"^epson|^(et|wf|xp)-\d{3,4}|ecotank",
        agent="epson_linux|epson upnp", maker="epson", cloud="epsonconnect.com",
    ),
    "Canon printer": Product(
        kind="printer", vendor="Canon",
        name=r"pixma|maxify|image(class|runner)|^canon.?(m[fgxbp]|t[sr]|lbp|i[px]|gx?)\d|"
            r"^canon[0-9a-f]{6}",
        service="^_canon-(bjnp|chmp)", maker="^canon", cloud="c-ij.com",
    ),
    # HomeKit's accessory categories, and Matter's device types
    "a HomeKit bridge": Product(kind="hub", txt=r"^_hap\S+ ci=2$"),
    "a HomeKit light": Product(kind="light", txt=r"^_hap\S+ ci=5$"),
    "a HomeKit outlet or switch": Product(kind="plug", txt=r"^_hap\S+ ci=[78]$"),
    "a HomeKit sensor": Product(kind="sensor", txt=r"^_hap\S+ ci=10$"),
    "a HomeKit camera": Product(kind="camera", txt=r"^_hap\S+ ci=1[78]$"),
    "a HomeKit appliance": Product(kind="appliance", txt=r"^_hap\S+ ci=(3|9|19|2[0-38])$"),
    "a HomeKit television": Product(kind="tv", txt=r"^_hap\S+ ci=(24|31|35|36)$"),
    "a Matter light": Product(kind="light", txt=r"^_matter\S+ dt=(256|257|268|269)$"),
    "a Matter plug": Product(kind="plug", txt=r"^_matter\S+ dt=(266|267)$"),
    "a Matter bridge": Product(kind="hub", txt=r"^_matter\S+ dt=14$"),
    "a Matter sensor": Product(kind="sensor", txt=r"^_matter\S+ dt=(21|44|118|262|263|77[0345])$"),
    "a Matter appliance": Product(
        kind="appliance", txt=r"^_matter\S+ dt=(43|45|11[24567]|12[0-4]|769)$",
    ),
    "a Matter video player": Product(kind="tv", txt=r"^_matter\S+ dt=(35|40)$"),
    # Cameras
    "a camera": Product(
        kind="camera",
        name=r"((?<!s)|fos)cam([-_ \d]|$)|^h?ipcam|camera|doorbell|^ipc([-_\d]|$)|^[nd]vr|"
            r"^dcs-\d|kamera|^axis-[0-9a-f]{12}|^ds-[27]|^ipc?-?[a-z]{0,3}\d{3}|^rlc-\d|"
            r"^reolink|^amc\d{3}|^ezviz|^uvc-|^g[345]-(bullet|dome|flex|instant|pro)|"
            r"^ic-\d{4}|^tv-ip\d|^snh-|^yi-?(home|hack|dome)|^furbo|^petcube|^canary|"
            r"^skybell|^gwipc",
        service=r"^_(axis-video|psia|cgi)\.|securitycamera|networkcamera|networkvideotransmitter",
        agent=r"ip.?cam|[-_ ]camera\b|hikvision|dahua|^hipcam|network.?video",
        maker="hikvision|dahua|^axis comm|reolink|baichuan|amcrest|foscam|vivotek|ezviz|"
            "uniview|hanwha|techwin|lorex|imou|^swann|^mobotix|^avigilon|^geovision|^acti$|"
            "^arecont|^tiandy|xiongmai|^juan |^zmodo|^canary|^skybell|^bird home|^nanit|"
            "^petcube|^tomofun|^verkada|^instar|surveillance|cctv",
        serves="34567 37777",
        cloud="hik-connect.com ezvizlife.com ezviz7.com easy4ip.com easy4ipcloud.com "
            "reolink.com amcrestcloud.com myfoscam.com iotcplatform.com kalayservice.com "
            "xmeye.net secu100.net xiaoyi.com yitechnology.com meari.com.cn hubble.in "
            "canaryis.com nanit.com mearicloud.com cloudedge360.com ys7.com lechange.com "
            "dahuap2p.com mipcm.com eye4.cn vstarcam.com cloudlinks.cn av380.net zmodo.com "
            "meshare.com samsungsmartcam.com skybell.com myskybell.com doorbird.net "
            "video.logi.com closeli.com vicohome.io wansview.com ajcloud.net kamihome.com "
            "furbo.co petcube.com owletcare.com hubbleconnected.com ipcam.hk gocam.so "
            "eyecloud.so dvr163.com cloud-links.net nvdvr.net xmcsrv.net xmcsrv.com "
            "hicloudcam.com ipcamlive.com swanncloud.com lorexddns.net myfoscam.org "
            "amcrestview.com ubianet.com cloudbirds.cn ivideon.com getkuna.com "
            "kalay.net.cn media.simplisafe.com",
    ),
    "a video stream": Product(
        kind="camera", also="tv speaker hub computer router", weight=3, serves="554",
        broadcasts="32108",
    ),
    "Eufy": Product(
        kind="camera", also="hub appliance other light sensor", vendor="Eufy", weight=2,
        name="^eufy", cloud="eufylife.com",
    ),
    "Netatmo camera": Product(
        kind="camera", vendor="Netatmo", name="netatmo.(welcome|presence|doorbell)",
        domains="vpn.netatmo.net",
    ),
    "Ring": Product(
        kind="camera", also="hub", vendor="Ring",
        name="^ring(?![a-z])|^ring(cam|door|pro|stick|spot|flood)", maker="^ring$",
        cloud="ring.com rings.solutions",
    ),
    "Arlo": Product(
        kind="camera", also="hub", vendor="Arlo", name=r"^arlo|^vm[bc]\d{4}", maker="^arlo",
        cloud="arlo.com arlo.netgear.com arloxcld.com",
    ),
    "Blink": Product(
        kind="camera", also="hub", vendor="Blink", name="^blink", maker="^blink by|immedia",
        cloud="immedia-semi.com",
    ),
    "Wyze": Product(
        kind="camera", also="plug light", vendor="Wyze", weight=3,
        name=r"wyze.?cam|^wyze.?c[a-z]?[-_\d]", maker="^wyze", cloud="wyzecam.com",
    ),
    "Nest camera": Product(
        kind="camera", vendor="Google", name="nest.?(cam|hello)|dropcam", maker="dropcam",
        domains="nest-camera-media.googleapis.com", cloud="dropcam.com",
    ),
    "TP-Link camera": Product(
        kind="camera", vendor="TP-Link",
        name=r"^(tapo.?)?(c[1-7]\d[05]|tc\d\d|d[12]\d[05]|ec[67]\d|kc\d{3}|nc[24]\d0)(ws?|"
            r"s)?(?![a-z\d])",
        serves="2020 8800",
        domains="use1-relay-dcipc.i.tplinknbu.com euw1-relay-dcipc.i.tplinknbu.com "
            "aps1-relay-dcipc.i.tplinknbu.com ipc.tplinkcloud.com stun.tplinkcloud.com",
    ),
    # Plugs and lights
    "a plug": Product(
        kind="plug",
        name=r"plug(?!in)|socket|outlet|power.?strip|smart.?switch|^dsp-w\d|steckdose|"
            r"^sp-?[12]101|^(broadlink.)?sp[1-4]|^mystrom|^ihome.?sp|^isp\d|^gosund|^teckin|"
            r"^etekcity|^plugwise|^orvibo|^wiwo",
        maker="^mystrom|^connectsense|^idevices|^gosund", cloud="mystrom.ch",
    ),
    "TP-Link plug": Product(
        kind="plug", vendor="TP-Link",
        name=r"^(hs[1-3]\d\d|k[ps][1-4]\d\d|e[ps][1-4]\d|(tapo.?)?p[13][01]\d|"
            r"tapo.?s5\d\d)[md]?(?![a-z\d])",
    ),
    "TP-Link bulb": Product(
        kind="light", vendor="TP-Link",
        name=r"^(lb[12]\d0|kl[1-4]\d\d|(tapo.?)?l[59][0-3]\d)[be]?(?![a-z\d])",
    ),
    "TP-Link's smart home": Product(
        kind="plug", also="light camera hub router", vendor="TP-Link", weight=2, serves="9999",
        cloud="tplinkcloud.com tplinkra.com tplinknbu.com",
    ),
    "TP-Link's gadgets": Product(
        kind="plug", also="light camera hub router computer", vendor="TP-Link", weight=1,
        maker="^tp-link$",
    ),
    "TP-Link hub": Product(kind="hub", vendor="TP-Link", name=r"^(tapo.?)?k?h[12]00(?![a-z\d])"),
    "Wemo": Product(
        kind="plug", also="sensor camera appliance hub light", vendor="Belkin", weight=3,
        name="wemo", service="belkin:device:(controllee|insight|lightswitch|dimmer)",
        cloud="xbcs.net xwemo.com",
    ),
    "Wemo bridge": Product(kind="hub", vendor="Belkin", service="belkin:device:bridge"),
    "Shelly relay": Product(
        kind="plug", vendor="Shelly", name="^shelly(plus|pro)?-?(plug|switch|mini|[124])",
    ),
    "Shelly light": Product(
        kind="light", vendor="Shelly", name="^shelly.*(bulb|dimmer|rgbw|duo|vintage)",
    ),
    "Shelly sensor": Product(
        kind="sensor", vendor="Shelly",
        name="^shelly(plus|pro)?(ht|flood|dw|motion|smoke|gas|3?em)",
    ),
    "Shelly's cloud": Product(
        kind="plug", also="light sensor", vendor="Shelly", weight=3, service=r"^_shelly\.",
        cloud="shelly.cloud",
    ),
    "Tasmota or Sonoff": Product(
        kind="plug", also="light sensor hub", weight=3, name="^tasmota|^sonoff",
        service="^_ewelink", cloud="coolkit.cc coolkit.cn",
    ),
    "Meross": Product(
        kind="plug", also="light hub appliance", vendor="Meross", weight=3,
        name=r"meross|^mss\d{3}", maker="meross", cloud="meross.com",
    ),
    "Tuya": Product(
        kind="plug", also="light sensor camera hub appliance", vendor="Tuya", weight=2,
        cloud="tuyaus.com tuyaeu.com tuyacn.com tuyain.com iotbing.com",
    ),
    "ESPHome": Product(
        kind="sensor", also="plug light camera appliance", model="ESPHome", weight=1,
        service="^_esphomelib",
    ),
    "a light": Product(
        kind="light",
        name=r"bulb|lamp(?![a-z])|(^|[-_ ])lights?([-_ \d]|$)|(led|light).?strip|^wled|^lifx|"
            r"^yeelink.light|yeelight|^wiz[-_]|nanoleaf|govee|twinkly|sengled|^zengge|"
            r"^hf-lpb100-zj|^elgato|key.?light|^ledvance|^lepro|^msl\d{3}|^philips.light|"
            r"downlight|ceiling.?light",
        service=r"^_(wled|nanoleaf\w*|elg)\.|^nanoleaf",
        maker="lifi labs|^lifx|nanoleaf|^wiz |yeelink|sengled|ledworks|intellirocks|^zengge|"
            "^cree light|^ge lighting",
        broadcasts="38900",
        cloud="lifx.co lifx.com wiz.world yeelight.com nanoleaf.me govee.com magichue.net "
            "sengled.com twinkly.com gelighting.com wizconnected.com lifx.io",
    ),
    # Hubs, sensors and appliances
    "Philips Hue": Product(
        kind="hub", vendor="Philips", model="Hue bridge", name=r"philips.?hue|hue.?bridge|^bsb00\d",
        service=r"^_hue\.", agent="ipbridge", maker="philips lighting|signify", cloud="meethue.com",
    ),
    "SmartThings": Product(
        kind="hub", also="tv appliance", vendor="Samsung", weight=4,
        name=r"smartthings|^st-[0-9a-f]{16}|^hubv\d", service="^_smartthings",
        maker="smartthings|physical graph|samjin", cloud="connect.smartthings.com",
    ),
    "Home Assistant": Product(
        kind="hub", model="Home Assistant", apps=True, name="home.?assistant|^hassio",
        service="^_home-assistant", agent="homeassistant", serves="8123",
        domains="version.home-assistant.io checkonline.home-assistant.io",
    ),
    "a hub": Product(
        kind="hub",
        name=r"hubitat|harmony.?hub|tradfri|dirigera|^gw-[0-9a-f]{12}|lumi.gateway|"
            r"aqara.?hub|lutron|homey|homebridge|openhab|lightify|zigbee|homematic|^wink|"
            r"(smart|home).?(hub|bridge|base)|^dch-g\d|iot.?hub|^hub([-_ ]?\d|$)|"
            r"switchbot.?hub|hub.?mini|^ccu\d|raspberrymatic|^vera(lite|plus|edge)|^mios|"
            r"^isy\d*|^deconz|^phoscon|^zigate|^slzb|^nuki.?bridge|^abode|^bosch.?shc|"
            r"^hhkbridge|^myhivehub|^ruuvigateway|broadlink.?rm|^rm[-_]?(mini|pro|[234])|"
            r"^envisalink|^flic.?hub|^domoticz|^jeedom",
        service=r"^_(lutron|hubitat|homey|ihsp|kizbox\w*|bond)\.|^_(powerview|powerview-g3|"
            r"zigate-zigbee-gateway|slzb-06|plugwise|openhab-server)\.",
        maker="lutron|hubitat|^eq-3|smartlabs|insteon|lumi united|fibar|athom b|overkiz|"
            "control4|loxone|^universal devices|^mios|^dresden elek|^alertme|"
            "^securitas direct|^verisure|^somfy|^ajax sys|^abode|^crestron|^vera control|"
            "^quirky|^wink",
        cloud="myharmony.com wink.com winkapp.com insteon.com hubitat.com aqara.com "
            "tradfri.ikea.net mios.com homematic.com athom.com fibaro.com overkiz.com "
            "tahomalink.com lutron.com lutron.io control4.com bond.io eq-3.de "
            "network.ruuvi.com getvera.com hivehome.com alertme.com goabode.com "
            "ajax.systems phoscon.de nuki.io bosch-smarthome.com zipato.com telldus.com "
            "securifi.com irissmarthome.com lightify-api.org",
    ),
    "a sensor": Product(
        kind="sensor",
        name=r"sensor|weather|awair|airthings|purpleair|airgradient|nest.?protect|smoke|"
            r"ecowitt|emporia|p1meter|airmonitor|^dch-s1\d\d|(^|[-_ ])scales?([-_ \d]|$)|"
            r"^aria([-_ \d]|$)|^gw[12]\d00|^sense-|^flume|^emonitor|^smappee|^laseregg|"
            r"^qingping|^airvisual|air.?quality|^iotawatt|^tempest|leak|(energy|"
            r"power).?(meter|monitor)",
        service=r"^_weatherlinklive\.",
        maker="airthings|awair|bitfinder|^davis instr|^rainforest auto|^sense labs|^blipcare|"
            "^carematix|^la crosse|^chaney|^kaiterra|^smappee|^first alert|^kidde|^qardio",
        broadcasts="50222",
        cloud="awair.is airthin.gs purpleair.com ecowitt.net sense.com emporiaenergy.com "
            "weatherflow.com ambientweather.net myacurite.com uradmonitor.com foobot.io "
            "airvisual.net airgradient.com flumetech.com weatherlink.com "
            "rtupdate.wunderground.com weatherstation.wunderground.com "
            "lacrossetechnology.com rainforestcloud.com smappee.net kaiterra.com "
            "getawair.com airthings.com sensorpush.com carematix.com getqardio.com "
            "sensor.community",
    ),
    "Fitbit scale": Product(
        kind="sensor", also="other", vendor="Fitbit", weight=3, cloud="fitbit.com",
    ),
    "D-Link siren": Product(kind="other", vendor="D-Link", name=r"^dch-s2\d\d"),
    "Netatmo or Withings": Product(
        kind="sensor", also="camera appliance", weight=3, maker="netatmo|withings",
        cloud="netatmo.net netatmo.com withings.net withings.com",
    ),
    "an appliance": Product(
        kind="appliance",
        name=r"thermostat|ecobee|roomba|irobot|roborock|vacuum|dreame|ecovacs|neato|washer|"
            r"dryer|fridge|refrigerator|(^|[-_ ])oven|microwave|kettle|coffee|cooker|fryer|"
            r"feeder|purifier|humidifier|aircon|daikin|dyson|sensibo|rachio|thermomix|"
            r"dishwasher|^(bosch|siemens|neff)-\w+-|^lg.smart.(laundry|fridge|dish|oven|"
            r"air)|^\[(washer|dryer|fridge|oven|room a/c)|^(zhimi|viomi|deerma|dmaker|"
            r"chunmi|roidmi|ijai)[-_.]|^rockrobo|^deebot|^robovac|^shark.?(iq|ninja|robot)|"
            r"^levoit|^cosori|^litter-robot|^rainmachine|sprinkler|^lyric-|^tado|^nuheat|"
            r"heat.?pump|boiler|sous.?vide|^anova|^midea|^net_(ac|a1|db)_|^brewer|mower",
        service=r"^_(homeconnect|dyson_mqtt|mieleathome|ecobee)\.|^_(dkapi|rabbitair)\.",
        maker=r"ecobee|irobot|roborock|ecovacs|dyson|^bsh |miele|whirlpool|electrolux|daikin|"
            r"midea|^gree |resideo|^tado|vorwerk|rachio|^neato|^sharkninja|^dreame|^haier|"
            r"^arcelik|^sub-zero|^viessmann|^vaillant|^rheem|^lennox|^trane|^carrier|"
            r"^select comfort|^anova|^breville|^behmor|^traeger|^husqvarna|^rain bird|"
            r"^hunter indus|^big ass|^coway|^blueair|^whisker|^de.?longhi|^smarter app|"
            r"appliances?\b",
        cloud="ecobee.com irobotapi.com roborock.com ecouser.net neatocloud.com "
            "home-connect.com lgthinq.com dyson.com sensibo.com rach.io tado.com "
            "geappliances.com whrcloud.com miele-iot.com electrolux.com appsmb.com "
            "daikineurope.com melcloud.com gree.com anovaculinary.io vorwerk-digital.com "
            "blueair.io orbitbhyve.com dreame.tech petsafe.net petkit.com petkt.com "
            "petlibro.com whisker.iothings.site litter-robot.com rainmachine.com "
            "hydrawise.com rainbird.com mytotalconnectcomfort.com tccprod01.honeywell.com "
            "sensicomfort.com mysa.cloud sleepiq.sleepnumber.com 8slp.net traegergrills.io "
            "chefsteps.com anovaculinary.com juneoven.com smarter.am haieriot.net "
            "myvaillant.com viessmann.io molekule.com ecovacs.com lgsmartthinq.com",
    ),
    "VeSync": Product(
        kind="appliance", also="plug light sensor", vendor="VeSync", weight=3, cloud="vesync.com",
    ),
    "Nest thermostat": Product(
        kind="appliance", also="sensor camera", vendor="Google", weight=2, maker="^nest labs",
        domains="weather.nest.com",
    ),
    # Routers
    "a router": Product(
        kind="router",
        name=r"router|openwrt|fritz.?(box|repeater)|^eero|^orbi|^deco([-_ ]|$)|^archer|"
            r"^rt-a[cx]|unifi|^u(ap|dm|sg)\b|mikrotik|(pf|opn)sense|extender|repeater|"
            r"(google|nest).?wifi|airport|access.?point|^linksys\d{5}|^velop|^zenwifi|^(r|"
            r"rb[rsk]|rax|ex|wax)\d{3,4}$|^re\d{3}x?$|^tl-w[adpr]|^eap\d{3}|^u[67]-|^usw-|"
            r"^gl-[a-z]{1,3}\d{3}|^livebox|^speedport|^dlan|^devolo",
        service=r"internetgatewaydevice|wanipconnection|^_(airport|eero)\.|^_fbx-api\.",
        dhcp="^ubnt|dslforum|^cisco ap|^arubaap",
        maker="^eero|mikrotik|routerboard|ubiquiti|^avm|ruckus|aruba|meraki|draytek|zyxel|"
            "plume design|^devolo|^gl tech|^netgate|^engenius|^cambium",
    ),
    "a maker of routers": Product(
        kind="router", also="plug light camera hub tv computer", weight=1,
        maker="netgear|d-link|linksys|cisco|sagemcom|technicolor|arris|arcadyan|sercomm|tenda",
    ),
}  # fmt: skip
