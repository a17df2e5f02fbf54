"""Chromium without the work that no test looks at."""

import os
import shutil

# Each new context is a window, and these start three more processes for it, mostly for its address bar.
_WASTEFUL = (
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
)
# Chromium reads only the last --disable-features, so Playwright's own choice has to be repeated.
_OFF_IN_PLAYWRIGHT = (
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "ThirdPartyStoragePartitioning",
)


def launch(playwright):
    on_path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    return playwright.chromium.launch(
        executable_path=os.environ.get("MRTR_CHROMIUM") or on_path,
        args=[f"--disable-features={','.join(_WASTEFUL + _OFF_IN_PLAYWRIGHT)}"],
    )
