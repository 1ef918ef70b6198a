"""Conversations, and later questions about them, written and labelled by a model.

They were written before neighbouring passages were given any credit. In each conversation the
owner speaks first, and the two take turns. A question names the line that answers it.
"""

DIALOGUES = [
    (
        [
            "I finally booked the summer holiday.",
            "Nice! Where are you going?",
            "Sardinia, a village called Bosa, from the 4th of August.",
            "Have you found somewhere to stay?",
            "A flat above a bakery, 85 euros a night.",
            "And how are you getting there?",
            "Ferry from Genoa, since Tom hates flying.",
        ],
        {
            "Where am I going for the summer holiday?": 2,
            "How much does the flat in Sardinia cost?": 4,
            "Who hates flying?": 6,
        },
    ),
    (
        [
            "The car is making that noise again.",
            "Did the garage say what causes it?",
            "A worn wheel bearing, front left.",
            "What do they want for the repair?",
            "About 340, and they can do it on Thursday.",
            "Shall I set a reminder for Thursday?",
            "No need, it is in the calendar.",
        ],
        {"What was causing the noise in the car?": 2, "What will the garage charge for repair?": 4},
    ),
    (
        [
            "I saw the doctor about my knee today.",
            "What did she recommend?",
            "Physiotherapy twice a week, and no running until October.",
            "That is a long break. Can you still cycle?",
            "Yes, and swimming is fine too.",
            "Good. Did you get anything for the pain?",
            "Naproxen, 250 mg, with breakfast.",
        ],
        {
            "When can I start running again?": 2,
            "What did the doctor recommend for my knee?": 2,
            "What do I take for the pain?": 6,
            "What is my dose of naproxen?": 6,
        },
    ),
    (
        [
            "Suggest a birthday present for my mother.",
            "A bird feeder with a camera, or a pottery class.",
            "The second one. She loved making bowls as a student.",
            "The studio on Mill Lane has Saturday classes for 60 pounds.",
            "Great. Her birthday is on the 19th of May, by the way.",
            "Noted. Do you want a card as well?",
            "I will draw one myself.",
        ],
        {
            "What presents did you suggest for my mother?": 1,
            "Where was that pottery class?": 3,
            "When is my mother's birthday?": 4,
        },
    ),
    (
        [
            "We had the planning meeting for the new billing system.",
            "Who is going to lead it?",
            "Priya, with two contractors.",
            "Is there a deadline?",
            "The end of the third quarter, which is tight.",
            "What worries you most?",
            "The migration of old invoices, there are four million of them.",
        ],
        {
            "Who leads the billing system?": 2,
            "What is the deadline for billing?": 4,
            "How many invoices have to be migrated?": 6,
        },
    ),
    (
        [
            "We are adopting a dog on Sunday!",
            "Congratulations! What breed?",
            "A lurcher, three years old.",
            "Does he have a name yet?",
            "Biscuit. The shelter says he is afraid of bicycles.",
            "Then quiet paths are best at first. Do you have a vet?",
            "Dr Halloran, next to the library.",
        ],
        {
            "What breed is our dog?": 2,
            "What is Biscuit afraid of?": 4,
            "Who is the vet?": 6,
            "Which day did we adopt the dog?": 0,
        },
    ),
    (
        [
            "My sourdough came out flat again.",
            "Try a shorter second rise, about 90 minutes, and a hotter oven.",
            "My oven only goes to 230 degrees.",
            "Then bake it in a preheated iron pot with the lid on.",
            "I use rye flour from the market, does that matter?",
            "Yes, rye has little gluten. Mix it half and half with wheat.",
            "I will try that at the weekend.",
        ],
        {
            "How do I stop my sourdough coming out flat?": 1,
            "How hot does my oven get?": 2,
            "Which flour do I use?": 4,
        },
    ),
    (
        [
            "The landlord wrote about the lease.",
            "Is the rent going up?",
            "To 1,240 from January.",
            "How much notice would you have to give?",
            "Three months, in writing.",
            "Are you thinking of moving?",
            "Only if we find something with a garden near Lena's school.",
        ],
        {
            "What will the rent be?": 2,
            "How much notice does the lease need?": 4,
            "Did I want a garden?": 6,
        },
    ),
    (
        [
            "Lena's teacher called. She is behind in fractions.",
            "Would a tutor help?",
            "We have one now, Marek, on Tuesdays at four.",
            "I hope it goes well.",
            "Unrelated: my passport expires in November.",
            "Renewal takes about six weeks, so apply by September.",
            "Also the bike lock code is 5820.",
        ],
        {
            "What is Lena behind in?": 0,
            "When does the tutor come?": 2,
            "When does my passport expire?": 4,
            "By when should I apply for the passport?": 5,
            "What's the code of the bike lock?": 6,
        },
    ),
    (
        [
            "I finished the novel you mentioned.",
            "What did you think of the ending?",
            "Rushed, but I liked the lighthouse keeper.",
            "What are you reading next?",
            "A history of salt, for the book club.",
            "When does the club meet?",
            "First Monday of the month, at Ingrid's.",
        ],
        {
            "How did I find the ending of the novel?": 2,
            "What is the book club reading?": 4,
            "Where does the book club meet?": 6,
        },
    ),
    (
        [
            "The backup server ran out of disk last night.",
            "Old snapshots take 600 GB. Keeping 14 days would free most of it.",
            "Do that. And the router password is in the blue folder.",
            "Understood. The certificate for the wiki expires on 2 March.",
            "Jonas renews those, tell him in February.",
            "I will. Anything else?",
            "The printer needs toner, model TN-2420.",
        ],
        {
            "Why was the backup disk full?": 1,
            "Where is the router password?": 2,
            "Who deals with the wiki's certificate?": 4,
            "Which toner does the printer take?": 6,
        },
    ),
    (
        [
            "I planted the vegetable beds today.",
            "What did you put in?",
            "Leeks, chard and two rows of broad beans.",
            "Slugs love chard. Copper tape helps.",
            "Our neighbour Olga waters everything when we are away.",
            "Does she have a key?",
            "Only for the shed.",
        ],
        {
            "What did I plant in the vegetable beds?": 2,
            "What helps against slugs?": 3,
            "Who waters the garden when we are away?": 4,
            "Which key does Olga have?": 6,
        },
    ),
]
