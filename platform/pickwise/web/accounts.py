from django.contrib.auth import login
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from al_engine.errors import InputError
from pickwise.accounts import invitations, users
from pickwise.accounts.models import User
from pickwise.pools import access
from pickwise.web.base import Context, site_page

sign_in = LoginView.as_view(template_name="accounts/sign_in.html", extra_context={"has_admin": users.has_admin})


@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = invitations.find(secret)
    if invitation is None:
        context = {"title": "This link has expired or been used", "advice": "Sign in, or ask an admin for a new link."}
        return render(request, "error.html", context, status=404)
    error, username = "", request.POST.get("username", "").strip()
    if request.method == "POST":
        try:
            user = access.accept_invitation(
                invitation=invitation, username=username, password=request.POST.get("password", "")
            )
        except InputError as problem:
            error = str(problem)
        else:
            login(request, user, backend="django.contrib.auth.backends.ModelBackend")
            pools = list(access.pools_of(user).filter(archived=False)[:2])
            return redirect("label", pools[0].slug) if len(pools) == 1 else redirect("home")
    return render(request, "accounts/join.html", {"invitation": invitation, "error": error, "username": username})


@site_page("accounts/account.html")
def account(user: User) -> Context:
    return {"tokens": user.tokens.order_by("pk")}


@site_page("accounts/people.html", admin=True)
def people(user: User) -> Context:
    open_invitations = access.invitations_of(user).select_related("user", "member__pool")
    return {"people": User.objects.order_by("-is_active", "username"), "invitations": open_invitations}
