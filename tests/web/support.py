"""Two ways to use the app as a person does: in this process, and in a real browser."""

import threading
from contextlib import contextmanager
from io import BytesIO
from urllib.parse import urljoin, urlsplit

from bs4 import BeautifulSoup
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from waitress import wasyncore

from yieldledger_chaincode.messages import Version
from yieldledger_web import tasks
from yieldledger_web.app import private_app, public_app
from yieldledger_web.server import Server

ORIGIN, TOKEN = "http://127.0.0.1:8000", "secret"
MILLET = "zone,year,yield_t_ha\n" + "".join(
    f"{zone},{year},{0.611 + at / 8 + (year * 7 + at) % 5 / 32:.3f}\n"
    for at, zone in enumerate(["Thiès", "Kolda", "Louga"])
    for year in range(2011, 2021)
)


def versions(workspace, dataset):
    return len(list(workspace.ledger.view().all(Version, workspace.qualify(dataset))))


def app_of(workspace):
    return Page.of(private_app(workspace.home.parent, [ORIGIN], TOKEN), f"{ORIGIN}/{TOKEN}/")


def site_of(workspace):
    return Page.of(public_app(workspace.home.parent, [ORIGIN]), f"{ORIGIN}/")


class Page:
    """A page as it was received. Its forms can be sent at any later time, as an old tab's can."""

    def __init__(self, client, url, response):
        self.client, self.url, self.response = client, url, response
        is_html = response.mimetype == "text/html"
        self.html = BeautifulSoup(response.text if is_html else "", "html.parser")
        self.text = " ".join(self.html.get_text().split())
        self.status = response.status_code

    @classmethod
    def of(cls, app, url):
        return cls.load(app.test_client(), url)

    @classmethod
    def load(cls, client, url, data=None, patient=True):
        response = client.get(url) if data is None else client.post(url, data=data)
        if response.location:
            return cls.load(client, urljoin(url, response.location), patient=patient)
        page = cls(client, url, response)
        if patient and (box := page.html.select_one("[data-follow]")):
            if task := tasks.by_id.get(box["data-follow"].rpartition("/")[2]):
                while not (task.done or task.approval):
                    threading.Event().wait(0.05)
            return cls.load(client, url)
        return page

    def go(self, address, **options):
        return self.load(self.client, urljoin(self.url, address), **options)

    def follow(self, text):
        return self.go(next(a["href"] for a in self.html.select("a") if text in a.get_text()))

    def reload(self):
        return self.go(self.url)

    def send(self, selector, patient=True, **fields):
        """Send a form as it stands, but for `fields`. A file is (name, content)."""
        form = self.html.select_one(selector)
        assert form, self.text
        data = {}
        for control in form.select("input[name], select[name], textarea[name]"):
            if control.name == "select":
                value = (control.select_one("[selected]") or control.option)["value"]
            elif control.get("type") == "checkbox":
                value = control.get("value", "on") if control.has_attr("checked") else None
            else:
                value = control.get("value", control.string or "")
            if value is not None and control.get("type") != "file":
                data.setdefault(control["name"], []).append(value)
        for name, value in fields.items():
            assert form.find(attrs={"name": name}), name
            if isinstance(value, tuple):
                content = value[1].encode() if isinstance(value[1], str) else value[1]
                value = (BytesIO(content), value[0])
            data[name] = value
        return self.go(form["action"], data=data, patient=patient)

    def drop(self, content, name="figures.csv"):
        return self.send("form.upload", file=(name, content))

    def preview(self, content, dataset="millet", name="figures.csv"):
        return self.drop(content, name).send("#new", dataset=dataset)

    def choose(self, text, **fields):
        forms = self.html.select(".choices form")
        [at] = (at for at, form in enumerate(forms, 1) if text in form.get_text())
        return self.send(f".choices form:nth-of-type({at})", **fields)

    def texts(self, selector):
        return [" ".join(each.get_text().split()) for each in self.html.select(selector)]

    @property
    def title(self):
        return self.texts("h1")[0]


@contextmanager
def serving(folder, **options):
    server = Server(folder, **options)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        inner = server._waitress
        inner.trigger.pull_trigger(lambda: wasyncore.close_all(inner._map))
        thread.join(30)


class Person:
    """Drives a browser, counts clicks, and waits out uploads and progress pages."""

    def __init__(self, browser):
        self.browser, self.clicks = browser, 0

    def open(self, address):
        self.browser.get(address)
        self.settle()

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def fill(self, **fields):
        for name, text in fields.items():
            field = self.find(f"[name={name}]:not([type=hidden], button)")
            if field.tag_name != "select" and field.get_attribute("type") != "file":
                field.clear()
            field.send_keys(str(text))

    def drop(self, file):
        with self.leaving():
            self.fill(file=file)

    def click(self, text, leaves=True):
        self.clicks += 1
        path = f'//*[self::a or self::button or self::summary][contains(., "{text}")]'
        target = self.browser.find_element(By.XPATH, path)
        if not leaves:
            return target.click()
        with self.leaving():
            return target.click()

    @contextmanager
    def leaving(self):
        self.browser.execute_script("document.querySelector('main').dataset.old = ''")
        yield
        self.settle()

    def settle(self):
        script = """return document.readyState == 'complete'
            && !document.querySelector('[data-old], [data-follow]')"""
        wait = WebDriverWait(self.browser, 300, 0.1, [StaleElementReferenceException])
        wait.until(lambda browser: browser.execute_script(script))

    @property
    def text(self):
        return self.find("main").text

    @property
    def path(self):
        return urlsplit(self.browser.current_url).path
